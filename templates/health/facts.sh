# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# Looks at a host for doctor and metrics, and judges nothing. A fact is a name and then KEY=VALUE
# words, of which the last may be text=ANYTHING.

# bounded SECONDS COMMAND...: leaves what it printed in $output, and gives 124 when time ran out.
# Unlike `timeout`, it does not wait for a process that is stuck in the kernel, and is no program
# to start. The command has a process group of its own.
bounded() {
    local pipe group piece status='' deadline=$((${EPOCHREALTIME/./} + $1 * 1000000))
    output=''
    exec {pipe}< <(
        exec 2>/dev/null 3>&-
        set -m
        { echo "$BASHPID" && exec "${@:2}"; } 2>&1 &
        wait "$!"
        # Twice, since a read can take one and still time out.
        printf '\0\0%s\n' "$?"
    )
    read -r -u "$pipe" group
    while [[ -z $status ]] && ((${EPOCHREALTIME/./} < deadline)); do
        ! IFS= read -r -d '' -t 0.5 -u "$pipe" piece || read -r -u "$pipe" status
        output+=$piece
        say tick ''
    done
    [[ -n $status ]] || kill -KILL -- "-$group" 2>/dev/null
    exec {pipe}<&-
    output=${output%$'\n'}
    return "${status:-124}"
}

# each_line NAME: makes a fact of every line of $output.
each_line() {
    local line
    while IFS= read -r line; do [[ -z $line ]] || fact "$1" "text=$line"; done <<<"$output"
}

# Leaves a file's first word in $value, or nothing.
peek() {
    value=''
    read -r value _ 2>/dev/null <"$1"
}

has() { command -v "$1" >/dev/null; }

facts_names() {
    local file key
    peek /etc/machine-id
    fact names "hostname=$HOSTNAME machine_id=$value"
    for file in /etc/ssh/ssh_host_*_key.pub; do
        read -r _ key _ <"$file"
        fact host_key "key=$key"
    done
}

facts_uids() {
    local login uid
    [[ -n $logins ]] || return 0
    # shellcheck disable=SC2086 # logins are plain words
    bounded "$patience" getent passwd -- $logins
    fact lookup "status=$?"
    while IFS=: read -r login _ uid _; do
        [[ -z $uid ]] || fact user "login=$login uid=$uid"
    done <<<"$output"
}

# A login with the host's own key proves the key, the KDC and the way there.
facts_keytab() {
    local pattern
    [[ -n $realm && -s /etc/krb5.keytab ]] || return 0
    if ! has kinit; then
        fact keytab 'status=127'
        return
    fi
    bounded "$patience" klist -k /etc/krb5.keytab
    for pattern in '[^ /]+\$' 'host/[^ ]+' 'nfs/[^ ]+'; do
        [[ $output =~ \ (${pattern}@"$realm") ]] || continue
        bounded "$patience" kinit -c MEMORY: -k -t /etc/krb5.keytab "${BASH_REMATCH[1]}"
        fact keytab "status=$? principal=${BASH_REMATCH[1]} text=$output"
        return
    done
    fact keytab "status=1 text=it holds no key of a host in $realm"
}

print_facts() {
    local part
    fact clock "began=${EPOCHREALTIME%???}"
    for part; do "facts_$part"; done
    fact clock_end "ended=${EPOCHREALTIME%???}"
    say end ''
}
