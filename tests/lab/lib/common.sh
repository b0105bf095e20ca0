# shellcheck shell=bash
# What every script of the lab needs.

export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# wait_for COMMAND...: retries until it succeeds, and fails after a minute.
wait_for() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        ((SECONDS < deadline)) || return 1
        sleep 0.05
    done
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || die "$1 failed: $output"
}

# render FILE KEY=VALUE...: prints the file with each @KEY@ replaced.
render() {
    local text pair
    text=$(<"$1")
    for pair in "${@:2}"; do
        text=${text//"@${pair%%=*}@"/"${pair#*=}"}
    done
    printf '%s\n' "$text"
}

# The file has no newline, as ldapsearch -y wants it.
write_password() {
    (umask 077 && printf '%s' "$2" >"$1")
}

# A host's init notes its pid and start time, since pids are reused.
record_process() {
    local stat
    read -ra stat </proc/self/stat
    echo "${stat[0]} ${stat[21]}" >"$1"
}
