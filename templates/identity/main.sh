# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# How a host knows the directory's people, and how it proves who it is.

put_identity() {
    local keys=ready
    put_kerberos || keys=missing
    [[ $role == node ]] || return 0
    planning || release_stale_homes
    # Without its keytab SSSD would not start, and its new files would be taken back.
    [[ $keys == missing && $sssd_owner == sparklab ]] || put_sssd
}

lab_passwd=/var/lib/extrausers/passwd

# A node that is in order needs nothing below.

# Notes, before the accounts are replaced, the logins that will no longer have the uid they had.
note_stale_logins() {
    local login uid stale=''
    local -A staying=()
    ! planning && ! file_is_right "$lab_passwd" && read_file "$lab_passwd" || return 0
    while IFS=: read -r login _ uid _; do staying[$login:$uid]=1; done <<<"${wanted_content[$lab_passwd]}"
    while IFS=: read -r login _ uid _; do
        [[ -n ${staying[$login:$uid]-} ]] || stale+="$login "
    done <<<"$content"
    [[ -n $stale ]] || return 0
    mark_pending stale-homes "$stale"
    [[ $sssd_owner != sparklab ]] || mark_pending sssd-cache
}

# A mount follows its folder through a rename, so the next person with the login would land in it.
release_stale_homes() {
    local point type points=()
    read_file "$state/owed/stale-homes" || return 0
    while read -r _ point type _; do
        [[ $type == nfs* && $point == "$prefix"/home/* && " $content" == *" ${point##*/} "* ]] && points+=("$point")
    done </proc/self/mounts
    ((${#points[@]} == 0)) || attempt "unmount the homes of former logins" umount -cil -- "${points[@]}" || return
    clear_pending stale-homes
}

remove_identity() {
    [[ $role == server ]] || remove_sssd
    remove_kerberos
}
