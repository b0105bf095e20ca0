# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# The autofs maps, and the mounts that were made from them.

# Lists the NFS mounts as "POINT SOURCE OPTIONS", without touching any of them.
list_mounts() {
    local source point type options
    lab_mounts=() other_mounts=()
    while read -r source point type options _; do
        if [[ $type == nfs?(4) && $point == "$prefix"/@(home|share)/+([!/]) ]]; then
            lab_mounts+=("$point $source $options")
        elif [[ $type == nfs4 ]]; then
            other_mounts+=("$point $source $options")
        fi
    done </proc/self/mounts
}

# compare_mount POINT SOURCE OPTIONS: leaves in $drift how it differs from its map, or "unmapped".
compare_mount() {
    local folder=${1%/*} source option wanted
    read_wanted "/etc/sparklab-node/auto.${folder##*/}"
    drift=unmapped
    [[ $content =~ $'\n'"${1##*/}"\ -([^ ]+)\ ([^$'\n']+) ]] || return 0
    local options=,${BASH_REMATCH[1]},
    # shellcheck disable=SC2162 # it undoes the map's backslashes
    read wanted <<<"${BASH_REMATCH[2]}"
    # shellcheck disable=SC2059 # it undoes the kernel's octal escapes
    printf -v source -- "${2//%/%%}"
    drift=''
    [[ $source == "$wanted" ]] || drift="from $source, not $wanted"
    for option in proto sec; do
        [[ $options =~ ,($option=[^,]+) ]] && wanted=${BASH_REMATCH[1]}
        [[ ,$3 =~ ,($option=[^,]+) && ${BASH_REMATCH[1]} != "$wanted" ]] && drift="with ${BASH_REMATCH[1]}, not $wanted"
    done
}

# autofs leaves a mount as it was made. One that is idle can go, and is made anew at its next use.
mend_mount() {
    local drift
    compare_mount "$@"
    [[ -n $drift ]] || return 0
    if [[ $drift == unmapped ]]; then
        changed mounts "$1 is unmounted"
        planning || attempt "unmount $1" umount -cil -- "$1"
    # umount takes the mount away first, and may then wait long for the server.
    elif planning || patiently 10 umount -ci -- "$1" || ! grep -qF -- " $1 nfs" /proc/self/mounts; then
        changed mounts "$1 was mounted $drift"
    else
        problem "$1 is still mounted $drift ($output): end what uses it, then apply again"
    fi
}

# All NFSv4 mounts of one server share the transport of the first, whatever they ask for.
check_other_mount() {
    [[ ,$3 =~ ,addr=([^,]+) && " $targets" == *" ${BASH_REMATCH[1]}=rdma "* && ,$3 != *,proto=rdma* ]] || return 0
    problem "$1 is a TCP mount of the same server, which makes the lab's mounts use TCP too: unmount it"
}

check_mounts() {
    local mount
    list_mounts
    # shellcheck disable=SC2086 # three words, in which the kernel has escaped the spaces
    {
        set -f
        for mount in "${lab_mounts[@]}"; do mend_mount $mount; done
        for mount in "${other_mounts[@]}"; do check_other_mount $mount; done
        set +f
    }
}

# The client goes on believing what the server once allowed or refused.
forget_cached_access() {
    ! planning && is_pending access || return 0
    [[ ${lab_mounts[*]} != *"$prefix/share/"* ]] || patiently 30 sh -c 'echo 2 >/proc/sys/vm/drop_caches'
    clear_pending access
}

put_mounts() {
    put_files client
    put_network
    put_files maps && put_files automounter
    check_mounts
    forget_cached_access
}

# A node that is in order needs nothing below.

# autofs reads its maps at each lookup; only a new master map needs a restart.
activate_automounter() { restart_service autofs; }

# The module reads its file only when it is loaded.
activate_client() {
    local parameter=/sys/module/nfs/parameters/nfs4_unique_id
    [[ $action == undo || ! -w $parameter ]] || printf '%s' "$client_id" >"$parameter"
}

unmount_all() {
    list_mounts
    ((${#lab_mounts[@]} == 0)) ||
        attempt "unmount the last users' folders" umount -cil -- "${lab_mounts[@]%% *}"
}
