# shellcheck shell=bash
# What scripts/demo needs besides its story: the lab, the directory, showing commands, and proofs.

NFS_REFUSAL='NFS4ERR_(ACCESS|PERM|NOENT|ROFS)'
SSH_REFUSAL='Permission denied|Connection closed by'

declare -A uids=()
proofs=0
next_gid=20001
nfs_used_at=0

bold='' dim='' green='' plain=''
if [[ -t 1 && -z ${NO_COLOR-} && ${TERM:-dumb} != dumb ]]; then
    bold=$'\e[1m' dim=$'\e[2m' green=$'\e[32m' plain=$'\e[0m'
fi

die() {
    echo "demo: $1" >&2
    exit "${2-1}"
}

lab() { tests/lab/lab "$@"; }

# Someone who watches needs time to read.
pause() { if [[ -t 1 ]]; then sleep "$1"; fi; }

chapter() {
    pause 1.5
    printf '\n%s== %s ==%s\n' "$bold" "$1" "$plain"
}

say() { printf '\n%s\n' "$1"; }

build() {
    local log
    say "The first build takes a few minutes."
    log=$(scripts/build 2>&1) || die "the build failed:"$'\n'"$log"
}

# start_lab KEEP OPTION...
start_lab() {
    if [[ -n $1 ]]; then
        lab up "${@:2}" >/dev/null
    else
        lab up "${@:2}" --owner $$ >/dev/null
        trap 'lab down' EXIT
    fi
    info=$(lab info)
    lab exec ctl tee /root/ca.pem <"$(lab_fact ldap.ca_file)" >/dev/null
    lab exec ctl install -m 600 /dev/stdin /root/reader.password \
        <"$(lab_fact ldap.reader.password_file)"
    lab exec ctl tee -a /root/.ssh/config >/dev/null \
        <<<$'IdentitiesOnly yes\nStrictHostKeyChecking accept-new\nLogLevel ERROR'
    say "Running: OpenLDAP, NFS-Ganesha on nfs1, sshd on spark01 to spark08, and the controller ctl."
}

lab_fact() { jq -r ".$1" <<<"$info"; }

# The example goes to ctl with dates around today, so that its term is running.
copy_example() {
    tar -c examples | lab exec ctl tar -x -C /root
    lab exec ctl sed -i -e "s/^start = .*/start = $(date -d '1 week ago' +%F)/" \
        -e "s/^end = .*/end = $(date -d '15 weeks' +%F)/" /root/examples/fall26.ini
}

# The directory

change_directory() {
    lab exec ldap env LDAPTLS_CACERT="$(lab_fact ldap.ca_file)" ldapmodify -a -x \
        -H "$(lab_fact ldap.ldaps_uri)" -D "$(lab_fact ldap.manager.dn)" \
        -y "$(lab_fact ldap.manager.password_file)" >/dev/null
}

# add_person LOGIN NAME. The private key stays on ctl.
add_person() {
    local key
    uids[$1]=$((10001 + ${#uids[@]}))
    lab exec ctl ssh-keygen -q -t ed25519 -N '' -C "$1" -f "/root/$1.key"
    key=$(lab exec ctl cat "/root/$1.key.pub")
    change_directory <<END
dn: uid=$1,$(lab_fact ldap.people)
objectClass: inetOrgPerson
objectClass: posixAccount
objectClass: ldapPublicKey
uid: $1
cn: $2
sn: ${2##* }
uidNumber: ${uids[$1]}
gidNumber: ${uids[$1]}
homeDirectory: /home/$1
sshPublicKey: $key
END
}

# add_group NAME LOGIN...
add_group() {
    change_directory <<END
dn: cn=$1,$(lab_fact ldap.groups)
objectClass: posixGroup
cn: $1
gidNumber: $next_gid
$(printf 'memberUid: %s\n' "${@:2}")
END
    next_gid=$((next_gid + 1))
}

# change_group NAME add|delete LOGIN
change_group() {
    change_directory <<END
dn: cn=$1,$(lab_fact ldap.groups)
changetype: modify
$2: memberUid
memberUid: $3
END
}

# Showing commands

prompt() {
    local word line=''
    for word in "${@:2}"; do
        [[ $word =~ ^[[:alnum:]@%+=:,./_-]+$ ]] || word=${word@Q}
        line+=" $word"
    done
    pause 0.7
    printf '\n%s%s#%s%s%s%s\n' "$dim" "$1" "$plain" "$bold" "$line" "$plain"
}

# run_on HOST COMMAND...
run_on() {
    lab exec "$1" env -C /root NO_COLOR="${NO_COLOR-}" "${@:2}" </dev/null
}

show() {
    prompt "$@"
    run_on "$@"
}

sparklab_exits() {
    local status=0
    show ctl sparklab "${@:2}" || status=$?
    ((status == $1)) || die "that ended with status $status, not $1"
    ((status == 0)) || echo "${dim}[exit status $status]$plain"
    # Ganesha keeps a user's groups until the next second of a clock that can lag by a tick.
    while ((${EPOCHREALTIME//[!0-9]/} < nfs_used_at * 1000000 + 1020000)); do sleep 0.05; done
}

sparklab() { sparklab_exits 0 "$@"; }

# Proofs. An attempt leaves $outcome: allowed, refused, or broken for any other failure.

# attempt REFUSAL_PATTERN HOST COMMAND...
attempt() {
    local output
    prompt "${@:2}"
    outcome=allowed
    output=$(run_on "$2" timeout 60 "${@:3}" 2>&1) || outcome=broken
    [[ ! $output =~ $1 ]] || outcome=refused
    # That the nodes mount nothing has been said once.
    sed '/^Could not chdir to home/d; /^$/d' <<<"$output"
}

# log_in LOGIN NODE [COMMAND...]
log_in() {
    (($# > 2)) || set -- "$@" id
    attempt "$SSH_REFUSAL" ctl ssh -i "$1.key" -o BatchMode=yes "$1@$2" "${@:3}"
}

# nfs_attempt LOGIN NODE PATH COMMAND...: as that uid, to the server's address on the node's subnet.
nfs_attempt() {
    local server uid=${uids[$1]}
    server=198.19.$((2 - 10#${2#spark} % 2)).241
    attempt "$NFS_REFUSAL" "$2" "${@:4}" "nfs://$server/sparklab/$3?version=4&uid=$uid&gid=$uid"
    nfs_used_at=$EPOCHSECONDS
}

nfs_read() { nfs_attempt "$@" nfs-cat; }

nfs_write() {
    lab exec "$2" tee /root/notes.txt >/dev/null <<<"Written by $1 on $2."
    nfs_attempt "$@" nfs-cp notes.txt
}

# prove OUTCOME CLAIM ATTEMPT...
prove() {
    "${@:3}"
    [[ $outcome == "$1" ]] || die "the proof failed: $2 (wanted: $1; seen: $outcome)"
    proofs=$((proofs + 1))
    printf '%s✓ %s: %s%s\n' "$green" "$1" "$2" "$plain"
}

allowed() { prove allowed "$@"; }
refused() { prove refused "$@"; }
