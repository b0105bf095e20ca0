# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# A node's way to the servers, and its mounts. $routes has a word TARGET=FOLDER for each server,
# where FOLDER is one that the node can mount from there.

silent_targets=' '

# report_members GROUP...: as the name service has them, which may ask a directory.
report_members() {
    local name gid members member
    local -A group_with=()
    bounded "$patience" getent group -- "$@"
    (($? != 124)) || fact admins_unread "text=looking groups up hangs"
    while IFS=: read -r name _ gid members; do
        [[ $gid == +([0-9]) ]] || continue
        group_with[$gid]=$name
        for member in ${members//,/ }; do fact admin "login=$member text=the group $name"; done
    done <<<"$output"
    while IFS=: read -r member _ _ gid _ || [[ -n $member ]]; do
        name=${group_with[${gid:-none}]-}
        [[ -z $name ]] || fact admin "login=$member text=the group $name"
    done </etc/passwd
}

facts_admins() {
    local who groups=(docker lxd incus-admin libvirt disk)
    report_accounts
    if [[ ! -e /etc/sudoers ]]; then
        :
    elif bounded "$patience" cvtsudoers -b dc=sudoers -s defaults -f ldif /etc/sudoers; then
        while IFS= read -r who; do
            if [[ $who == %* ]]; then
                groups+=("${who##%?(:)?(#)}")
                continue
            fi
            [[ $who != '#'* ]] || ! bounded "$patience" id -nu "${who#?}" || who=$output
            fact admin "login=${who// /_} text=sudoers"
        done < <(list_sudoers)
    else
        fact admins_unread "text=cvtsudoers cannot read its sudoers"
    fi
    report_members "${groups[@]}"
}

# Asks for NFS's NULL procedure, and sends a packet as large as the interface allows.
facts_routes() {
    local route target interface port netid headers nfs large small
    for route in $routes; do
        target=${route%%=*} netid=tcp headers=28 large='' small=''
        [[ $target != *:* ]] || netid=tcp6 headers=48
        bounded "$patience" rpcinfo -a "$target.8.1" -T "$netid" 100003 4
        nfs=$?
        ((nfs == 0 || nfs == 127)) || silent_targets+="$target "
        if has ping && find_link "$addresses" && peek "/sys/class/net/$interface/mtu"; then
            bounded 4 ping -nq -c 1 -w 2 -i 0.3 -M 'do' -s $((value - headers)) "$target"
            large=$?
            ((large == 0)) || bounded 4 ping -nq -c 1 -w 2 -i 0.3 "$target"
            small=$?
        fi
        fact route "target=$target nfs=$nfs large=$large small=$small"
    done
}

# Has the automounter mount one folder from each server, as a login would.
facts_automounter() {
    local route
    has_service_manager || return 0
    if ! read_file /proc/self/mounts || [[ $content != *" $prefix/home autofs "* ]]; then
        fact automounter running=no
        return
    fi
    fact automounter running=yes
    for route in $routes; do
        [[ -n ${route#*=} && $silent_targets != *" ${route%%=*} "* ]] || continue
        bounded "$patience" stat -f -c '' -- "${route#*=}/"
        fact automount "target=${route%%=*} status=$? point=${route#*=} text=${output##*: }"
    done
}

# mounts.pl touches mounts only in processes of their own, which it does not wait for.
facts_mounts() {
    if read_file /proc/self/mounts && [[ $content != *' nfs '* && $content != *' nfs4 '* ]]; then
        fact mounts status=0
        return
    fi
    bounded $((patience + 5)) perl -e "$mounts_program" probe "$patience" "$silent_targets"
    fact mounts "status=$?"
    printf '%s\n' "$output" >&3
}

facts_nfs_counters() {
    local name calls retransmissions
    perl -e "$mounts_program" count >&3
    [[ -r /proc/net/rpc/nfs ]] || return 0
    while read -r name calls retransmissions _; do
        [[ $name != rpc ]] || fact rpc "calls=$calls retransmissions=$retransmissions"
    done </proc/net/rpc/nfs
}
