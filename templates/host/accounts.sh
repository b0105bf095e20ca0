# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# The lab's accounts, which reach the host through libnss-extrausers, and the host's own.

declare -A local_uids=() root_gids=()
# On a node, node/sudoers.sh fills it.
sudoers=()

# A node that is in order needs nothing below.

# Tells sparklab every local account, who is as good as root, and the gids that a user could have.
report_accounts() {
    local name uid gid members member line lines accounts=() groups=''
    local -A privileged=()
    for name in "${sudoers[@]}"; do privileged[$name]=1; done
    mapfile -t lines </etc/group
    for line in "${lines[@]}"; do
        case $line in sudo:* | admin:* | wheel:* | docker:* | lxd:* | incus-admin:* | libvirt:* | disk:*)
            members=${line#*:*:}
            gid=${members%%:*} members=${members#*:}
            root_gids[${gid:-none}]=${line%%:*}
            for member in ${members//,/ }; do privileged[$member]=1; done
            ;;
        esac
        gid=${line#*:*:} gid=${gid%%:*}
        [[ $gid != [1-9]???* ]] || groups+="sparklab:fact group ${line%%:*} $gid"$'\n'
    done
    while IFS=: read -r name _ uid gid _; do
        [[ -n $name && -n $uid && $uid != *[!0-9]* ]] || continue
        [[ $gid != [1-9]???* ]] || groups+="sparklab:fact group $name $gid"$'\n'
        [[ $uid != 0 && -z ${root_gids[${gid:-none}]-} ]] || privileged[$name]=1
        local_uids[$uid]=1 accounts+=("$name $uid ${privileged[$name]:-0}") privileged[$name]=''
    done </etc/passwd
    for name in "${!privileged[@]}"; do
        [[ -z ${privileged[$name]} ]] || accounts+=("$name - 1")
    done
    printf -v accounts_report 'sparklab:account %s\n' "${accounts[@]}"
    accounts_report+=$groups
    printf '%s' "$accounts_report" >&3
}

# Rearranges $words, a line of nsswitch.conf. Only sparklab's own SSSD knows where homes are, and no
# directory may stand in for the lab's groups.
place_beside_sss() {
    [[ -n ${sssd_owner-} ]] || return 0
    local others=${words/ extrausers/}
    if [[ $sssd_owner == sparklab && $words == passwd:* ]]; then
        [[ "$others " == *[[:space:]:]sss[[:space:]]* ]] || {
            others+=' sss'
            planning || : >"$state/added-sss"
        }
        words="$others extrausers"
    elif [[ "$others " == *\ sss[[:space:]]* ]]; then
        words=${others/ sss/ extrausers sss}
    fi
}

# edit_nsswitch add|remove
edit_nsswitch() {
    local line words rest edited=''
    read_file /etc/nsswitch.conf || give_up "there is no /etc/nsswitch.conf"
    while IFS= read -r line || [[ -n $line ]]; do
        words=${line%%#*}
        if [[ $line != @(passwd|group|shadow|initgroups):* ]]; then
            :
        elif [[ $1 == remove ]]; then
            line=${line/ extrausers/}
            [[ $line != passwd:* || ! -e $state/added-sss ]] || line=${line/ sss/}
        else
            [[ $words != *[[:space:]] ]] || words=${words%%*([[:space:]])}
            rest=${line:${#words}}
            [[ $words == *extrausers* ]] || words+=' extrausers'
            place_beside_sss
            line=$words$rest
        fi
        edited+=$line$'\n'
    done </etc/nsswitch.conf
    [[ ${edited%$'\n'} == "${content%$'\n'}" ]] || edit_file accounts /etc/nsswitch.conf "$edited"
}

# identity/check-account.sh turns them away.
report_privileged_gids() {
    local gid pattern content=${wanted_content[/var/lib/extrausers/passwd]}
    for gid in "${!root_gids[@]}"; do
        pattern=$'\n'"([^:]+):x:[0-9]+:$gid:"
        if [[ $content == *":$gid:"* && $content =~ $pattern ]]; then
            note "${BASH_REMATCH[1]} cannot log in, since their gid $gid is that of the group ${root_gids[$gid]} here"
        fi
    done
}

# The files are replaced one by one, and meanwhile a login that passes to another uid would give its
# old holder the groups of the new one, and the new one's password the old uid.
drop_reused_logins() {
    local file=/var/lib/extrausers/passwd line name uid kept='' status
    local final=${wanted_content[$file]}
    local -A uids=()
    ! planning && read_file "$file" && test "${final:0:${#content}}" != "$content" || return 0
    while IFS=: read -r name _ uid _; do [[ -z $name ]] || uids[$name]=$uid; done <<<"$final"
    while IFS= read -r line; do
        name=${line%%:*} uid=${line#*:*:}
        [[ $line == ?*:* && -n $name && ${uids[$name]-${uid%%:*}} != "${uid%%:*}" ]] || kept+=$line$'\n'
    done <"$file"
    test "$kept" != "$content" || return 0
    wanted_content[$file]=$kept
    replace_files accounts "$file"
    status=$?
    wanted_content[$file]=$final
    return "$status"
}

put_accounts() {
    if [[ $role == node ]]; then
        report_privileged_gids
        note_stale_logins
    fi
    drop_reused_logins && put_files accounts && edit_nsswitch add
}

activate_accounts() {
    [[ ! -S /run/nscd/socket ]] || attempt "clear the cache of nscd" sh -c 'nscd -i passwd && nscd -i group'
    # The kernel's NFS server keeps each uid's groups for half an hour.
    [[ $role != server ]] || mark_pending flush
    # On a server that is a node too, the node's script will find the groups changed already.
    [[ $role != server || ! -e $state/stamp.node ]] || mark_pending access
    return 0
}

check_sudoers() { attempt "use the new sudoers file" visudo -cqf "$1"; }

is_only_role() {
    local stamps=("$state"/stamp.@(node|server))
    ((${#stamps[@]} <= 1))
}

# The last step of removing a host. It takes away the key that it came in with.
leave_host() {
    local home line kept=''
    if is_only_role; then
        remove_files accounts
        read_file "$state/backup/%etc%nsswitch.conf" && [[ $content != *extrausers* ]] && edit_nsswitch remove
        home=$(getent passwd "$ssh_user" | cut -d: -f6)
        if [[ -n $ssh_user ]] && read_file "$home/.ssh/authorized_keys"; then
            while IFS= read -r line; do
                [[ $line == *" sparklab-${stamp%% *}" ]] || kept+=$line$'\n'
            done <<<"${content%$'\n'}"
            edit_file key "$home/.ssh/authorized_keys" "$kept"
        fi
        rm -f /etc/sudoers.d/sparklab-management "$state/added-sss"
    fi
    rm -f "$state/stamp.$role"
}
