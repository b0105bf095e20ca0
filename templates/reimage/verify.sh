# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# A write as a real user, on the node; and on the server, a look at what arrived.

as_user() { patiently 90 setpriv --reuid "$uid" --regid "$gid" --init-groups "$@"; }

check_transport() {
    local point options mount
    list_mounts
    for mount in "${lab_mounts[@]}"; do
        read -r point _ options <<<"$mount"
        [[ $point == "$home" ]] || continue
        [[ ,$options =~ ,proto=([a-z]+) && ${BASH_REMATCH[1]} == "$transport" ]] && return
        problem "$home is mounted over ${BASH_REMATCH[1]-nothing}, not $transport"
        return 1
    done
    problem "$home is no NFS mount"
    return 1
}

# Without a service manager there is no automounter, but the server can still be asked.
write_with_libnfs() {
    local source
    [[ $transport == tcp && $security == sys ]] && command -v nfs-cp >/dev/null ||
        give_up "no service manager runs there, so nothing mounts $home"
    source=$(awk -v login="$login" '$1 == login { print $3 }' /etc/sparklab-node/auto.home)
    printf '%s' "$file" >"$state/verify"
    if patiently 90 nfs-cp "$state/verify" "nfs://${source/:\//\/}/$file?version=4&uid=$uid&gid=$gid"; then
        fact wrote "without a mount"
    elif [[ $output == *NFS4ERR_@(ACCESS|DQUOT|NOSPC)* ]]; then
        fact unwritable yes
    else
        problem "$login cannot write in $home: $output"
    fi
    rm -f "$state/verify"
}

write_home() {
    local home=$prefix/home/$login
    [[ $(id -u -- "$login" 2>&1) == "$uid" ]] || give_up "it does not know $login as uid $uid"
    # shellcheck disable=SC2016 # for the inner shell
    if ! has_service_manager; then
        write_with_libnfs
    elif [[ $security != sys ]]; then
        # Nobody has the user's ticket. The mount itself proves the node's keys.
        patiently 90 stat -f -- "$home/"
        check_transport && fact mounted yes
    elif as_user sh -c 'printf %s "$2" | dd of="$1/$2" conv=fsync,excl status=none' sh "$home" "$file"; then
        check_transport && fact wrote "through the automounter"
    elif [[ $output == *@(quota exceeded|No space left|Permission denied)* ]]; then
        check_transport && fact unwritable yes
    else
        problem "$login cannot write in $home over $transport: $output"
    fi
    say end ''
}

# Files of earlier tries differ only in their last part, and go too.
confirm_write() {
    local path=$homes/$login/$file
    [[ -f $path && $(stat -c %u -- "$path") == "$uid" && $(timeout 20 head -c 200 -- "$path") == "$file" ]] &&
        fact arrived "$file"
    rm -f -- "${path%.*}".* || note "cannot remove all of ${path%.*}.*"
}
