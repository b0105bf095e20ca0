# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# The server takes every request from a node with one owner for that owner's. So there, only the owner
# and root may pass the folder that all mounts lie under. $closed_prefix has its permissions from before.

closed_prefix=$state/closed-prefix

prefix_is_closed() {
    read_file "$closed_prefix" && [[ $content == "# file: $prefix"$'\n'* && -O $prefix ]] &&
        [[ $(getfacl -acnpE -- "$prefix" 2>/dev/null) == "${prefix_acl//,/$'\n'}" ]]
}

# Fails if a local account might still act as the owner.
put_prefix() {
    if [[ -z $prefix_acl ]]; then
        [[ ! -e $closed_prefix ]] || open_prefix
        return 0
    fi
    prefix_is_closed || close_prefix || return
    planning || ! is_pending prefix || end_local_processes_inside
}

# A node that is in order needs nothing below.

open_prefix() {
    local folder
    read_file "$closed_prefix" || return 0
    folder=${content%%$'\n'*} folder=${folder#'# file: '}
    changed prefix "$folder opens to the local accounts"
    planning && return
    # After a change of lab.prefix, nothing else looks at the mounts under the old one.
    [[ $folder == "$prefix" ]] || prefix=$folder unmount_all || return
    [[ ! -d $folder ]] || attempt "open $folder" setfacl --restore="$closed_prefix" || return
    rm -f "$closed_prefix"
}

close_prefix() {
    ! read_file "$closed_prefix" || [[ $content == "# file: $prefix"$'\n'* ]] || open_prefix || return
    changed prefix "$prefix closes to all but the node's owner"
    planning && return
    command -v setfacl >/dev/null || install_packages acl
    mark_pending prefix
    attempt "create $prefix" mkdir -p -- "$prefix" || return
    if [[ ! -e $closed_prefix ]]; then
        attempt "read the ACL of $prefix" getfacl -np -- "$prefix" || return
        printf '%s\n' "$output" >"$closed_prefix.new" && mv -f "$closed_prefix.new" "$closed_prefix" ||
            { problem "cannot write in $state: is the disk full or read-only?" && return 1; }
    fi
    attempt "close $prefix" chown root -- "$prefix" && attempt "close $prefix" setfacl --set "$prefix_acl" -- "$prefix"
}

# Fails as long as there was one to kill.
kill_local_processes_inside() {
    local inside pid uid found=''
    list_inside || return
    while read -r pid uid _; do
        [[ -n $uid && -n ${local_uids[$uid]-} && $uid != "$management_uid" && $prefix_acl != *"user:$uid:"* ]] || continue
        kill -KILL "$pid" 2>/dev/null
        found=yes
    done <<<"$inside"
    [[ -z $found ]]
}

# Whoever is inside already need not pass the folder again.
end_local_processes_inside() {
    wait_until 15 kill_local_processes_inside && clear_pending prefix && return
    problem "processes of local accounts stay inside $prefix"
    return 1
}
