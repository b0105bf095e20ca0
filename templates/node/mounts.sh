# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# The autofs maps, and the mounts that were made from them.

# autofs reads its maps at each lookup; only a new master map needs a restart.
activate_automounter() { restart_service autofs; }

# Lists the lab's NFS mounts as "POINT SOURCE OPTIONS", without touching any of them.
list_mounts() {
    local source point type options
    lab_mounts=()
    while read -r source point type options _; do
        if [[ $type == nfs* && $point == "$prefix"/@(home|share)/+([!/]) ]]; then
            lab_mounts+=("$point $source $options")
        fi
    done </proc/self/mounts
}

unmount_all() {
    list_mounts
    ((${#lab_mounts[@]} == 0)) ||
        attempt "unmount the last users' folders" umount -cil -- "${lab_mounts[@]%% *}"
}

put_mounts() {
    put_files maps && put_files automounter
}
