# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# People who have no access any more: their own accounts here, and their scratch after a purge.

# A node that is in order needs nothing below.

end_shut_out() {
    # shellcheck disable=SC2086 # numbers
    end_processes $shut_out_uids
}

# $purged has lines of "UID LOGIN". Both must match, since either may be someone else's here.
remove_purged_scratch() {
    local line entry uid name folders=()
    local -A is_purged=()
    [[ -n $purged ]] && is_local_folder "$scratch" || return 0
    while IFS= read -r line; do is_purged[$line]=1; done <<<"$purged"
    while IFS= read -r -d '' entry; do
        uid=${entry%% *} name=${entry#* }
        # host/folders.pl adds ~UID to a folder whose name someone else needs.
        [[ -n ${is_purged[$uid ${name%"~$uid"}]-} ]] || continue
        if is_mount_point "$scratch/$name"; then
            problem "$scratch/$name is of a purged user, but is a mount point: unmount it"
            continue
        fi
        changed scratch "$scratch/$name is deleted"
        folders+=("$scratch/$name")
    done < <(find "$scratch/" -mindepth 1 -maxdepth 1 -printf '%U %f\0')
    ! planning && ((${#folders[@]})) || return 0
    patiently 3000 rm -rf --one-file-system -- "${folders[@]}" ||
        problem "cannot delete the scratch of purged users: $output"
}
