# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# The start of every script that sparklab runs on a host, as root. After the functions come the
# variables and the wanted state, and last a call of `main`. The script answers in lines of
# "sparklab:KIND TEXT", and has failed unless the last of them is "sparklab:end".
#
# sparklab stops waiting for a script that is silent for ssh.timeout. So a "tick", the sign of life,
# is only for work that gets on. Its text says what the script was at, should it be the last.

export PATH=/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C
set -u -o pipefail
shopt -s nullglob extglob
umask 022
cd / || exit
exec 3>&1 </dev/null
# A connection that breaks must not stop the script between two steps.
trap '' HUP PIPE

state=/var/lib/sparklab-host
# Changes whenever the holder of the lock speaks, for the scripts that wait for it.
alive_file=/run/sparklab-host.alive

# While $hushed, only signs of life go out.
say() {
    has_spoken=yes
    [[ -z ${holds_lock-} ]] || printf '%s' "$EPOCHREALTIME" 2>/dev/null >"$alive_file"
    [[ -n ${hushed-} && $1 != tick ]] || printf 'sparklab:%s %s\n' "$1" "${2//$'\n'/ }" >&3
}
# changed TOPIC TEXT: something was changed or, in a plan, would be.
changed() { say changed "$1 $2"; }
# Something is not as wanted, so the host stays pending. The rest of the script goes on.
problem() {
    has_complained=yes has_failed=yes
    say problem "$1"
}
note() {
    has_complained=yes
    say note "$1"
}
fact() { say fact "$1 $2"; }
give_up() {
    problem "$1"
    say end ''
    exit 0
}

planning() { [[ $action == plan || $action == diff ]]; }
has_rdma_device() {
    local devices=(/sys/class/infiniband/*)
    ((${#devices[@]}))
}
has_rdma_device_on() {
    [[ -d /sys/class/net/$1/device/infiniband ]] ||
        grep -qsxF "$1" /dev/null /sys/class/infiniband/*/ports/*/gid_attrs/ndevs/?
}
has_service_manager() { [[ -d /run/systemd/system ]]; }

# Leaves a file's text in $content. Fails if there is no such file, or it holds a NUL byte.
read_file() {
    content=''
    [[ -f $1 ]] && ! IFS= read -r -d '' content <"$1"
}

# Pending work is marked on disk first, so that a script which dies leaves it to the next.
mark_pending() { printf '%s' "${2-}" >>"$state/owed/$1"; }
is_pending() { [[ -e $state/owed/$1 ]]; }

take_lock() {
    local content heard=never
    holds_lock=''
    [[ -d $state/owed ]] || mkdir -p "$state/owed" "$state/backup" || give_up "cannot create $state"
    # Users must not be able to open the lock, and so hold it.
    umask 077
    exec 9>>"$state/lock" || give_up "cannot write in $state: is the disk full or read-only?"
    umask 022
    until flock -w 0.5 9; do
        ((SECONDS < 300)) || give_up "another sparklab has held $state/lock for five minutes"
        read_file "$alive_file"
        [[ $content == "$heard" ]] || say tick "waiting for an earlier script, which holds $state/lock"
        heard=$content
    done
    holds_lock=yes
}

# The stamp holds the lab's id, the generation of its records and the highest ids given out. It
# keeps another lab, an old backup and a slower command from overwriting newer state.
check_stamp() {
    local file=$state/stamp.$role have=() want=() i
    read -r -a want <<<"$stamp"
    [[ ! -s $file ]] || read -r -a have <"$file"
    if ((${#have[@]})) && [[ ${have[0]} != "${want[0]}" ]]; then
        give_up "it belongs to another lab (${have[0]}); \`sparklab $role enroll --force\` takes it over"
    fi
    for ((i = 1; i < ${#have[@]}; i++)); do
        if ((have[i] > ${want[i]:-0})); then
            say ahead "${have[*]:1}"
            say end ''
            exit 0
        fi
    done
    planning || [[ ${have[*]} == "$stamp" ]] || {
        printf '%s\n' "$stamp" >"$file.new" && mv -f "$file.new" "$file"
    } || give_up "cannot write $file: is the disk full or read-only?"
}

# A node that is in order needs nothing below.

main() {
    [[ $action != undo ]] || check_machine
    planning || take_lock
    check_stamp
    look_at_files
    if [[ $action == undo ]]; then
        undo
    elif [[ $role == node ]]; then
        converge_and_save_check
    else
        report_accounts
        converge_server
    fi
    [[ $role != node ]] || list_addresses
    say end ''
}

# A clone with the same host key may have taken a removed host's address.
check_machine() {
    ! read_file "$state/machine" || [[ ${content%$'\n'} == "$removed_machine" ]] ||
        give_up "another machine answers at its address"
}

# After a failure sparklab's key stays, for the next try.
undo() {
    [[ $role != node ]] || release_address
    "undo_$role"
    if [[ -z ${has_failed-} ]]; then
        leave_host
    elif is_only_role; then
        remove_files accounts
    fi
}

# Exports go by address, so sparklab must know those that the node has, or gets at its next boot.
list_addresses() {
    local address running file content configured=''
    running=$(ip -o address show) || return
    while read -r _ _ _ address _; do fact has-address "$address"; done <<<"$running"
    for file in /etc/netplan/*.yaml; do ! read_file "$file" || configured+=$content$'\n'; done
    while read -r address; do
        address=${address%%#*}
        while [[ $address =~ ([0-9a-fA-F.:]+/[0-9]+)(.*) ]]; do
            address=${BASH_REMATCH[2]}
            fact has-address "${BASH_REMATCH[1]}"
        done
    done <<<"$configured"
    fact addresses-listed yes
}

# Whether a filesystem of the server's root or homes is not mounted. Leaves its place in $away.
filesystem_is_away() {
    for away in "$mount_point" "$homes_mount_point"; do
        [[ -z $away || $away == / ]] || mountpoint -q -- "$away" || return 0
    done
    return 1
}

is_local_folder() {
    [[ -d $1 && $(findmnt -no FSTYPE -T "$1") != *@(nfs|autofs|cifs|smb|fuse|ceph|lustre|gpfs|beegfs)* ]]
}

# list_busy WATCHER PID...: prints "PID STATE SWITCHES" for the descendants of the PIDs that run (R),
# wait in the kernel (D) or are stopped (T), but not the watcher's. The kernel does the work of sync,
# so its count is the MiB written.
list_busy() {
    local IFS=' '
    grep -shE '^(Name:|State:|Pid:|PPid:|voluntary_ctxt_switches:|nr_written )' /proc/vmstat /proc/[0-9]*/status |
        awk -v watcher="$1" -v tops=" ${*:2} " '
            $1 == "nr_written" { written = int($2 / 256) }
            $1 == "Name:" { name = $2 }
            $1 == "State:" { state = $2 }
            $1 == "Pid:" { pid = $2 }
            $1 == "PPid:" { parent[pid] = $2 }
            /^vol/ && state ~ /[RDT]/ { busy[pid] = state " " (state == "R" ? 0 : name == "sync" ? written : $2) }
            END {
                for (pid in busy) {
                    for (up = pid; up + 0 && up != watcher && !index(tops, " " up " ");) up = parent[up]
                    if (up + 0 && up != watcher) print pid, busy[pid]
                }
            }'
}

# watch_work PID...: for each turn of a loop that waits. Now and then it sets $progress to "stuck" if one
# of their descendants has not moved since the last look, else to "computing" or "waiting".
watch_work() {
    local line watcher=$BASHPID before=$'\n'$busy$'\n' IFS=$'\n'
    ((++turn % 4 == 2)) || return 0
    busy=$(list_busy "$watcher" "$@" 3>&-)
    ((turn > 2)) && progress=waiting
    for line in $busy; do
        [[ $before == *$'\n'"$line"$'\n'* && $progress != stuck ]] || continue
        if [[ $line == *R* ]]; then progress=computing; else progress=stuck; fi
    done
}

# show_life SECONDS PROGRAM SILENT_WHEN: the last is a pattern for $progress.
show_life() {
    local turn=0 busy='' progress=starting deadline=$((SECONDS + $1 + 5))
    while sleep 0.5 3>&- && kill -0 $$ && (($1 == 0 || SECONDS < deadline)); do
        watch_work $$
        # shellcheck disable=SC2053 # it is a pattern
        [[ $progress == $3 ]] || say tick "running $2"
    done
}

# run_watched SILENT_WHEN SECONDS COMMAND...
run_watched() {
    local ticker status
    show_life "$2" "$3" "$1" >/dev/null 2>&1 9>&- &
    ticker=$!
    output=$(exec timeout -k 2 "${@:2}" 2>&1 3>&- 4<&- 9>&-)
    status=$?
    kill "$ticker" 2>/dev/null
    ((status != 124)) || output="no answer within $2 seconds"
    ((${#output} < 400)) || output=...${output: -400}
    return "$status"
}

# patiently SECONDS COMMAND...: runs a command that may be slow, and shows signs of life unless it
# is stuck. What it printed is left in $output.
patiently() { run_watched stuck "$@"; }

# attempt WHAT COMMAND...: for one that has nothing to wait for. A failure is reported as "cannot WHAT".
attempt() {
    local silent_when='@(stuck|waiting)'
    # systemd does the work, and has limits of its own.
    [[ $2 != systemctl ]] || silent_when=stuck
    run_watched "$silent_when" 120 "${@:2}" || {
        problem "cannot $1: $output"
        return 1
    }
}

# wait_until SECONDS COMMAND...
wait_until() {
    local deadline=$((SECONDS + $1 + 1))
    until "${@:2}"; do
        ((SECONDS < deadline)) || return 1
        say tick ''
        sleep 0.02
    done
}

# restart_service UNIT: where nothing manages services, the files are all that can be done.
restart_service() {
    if has_service_manager; then
        attempt "enable $1" systemctl enable --quiet --no-reload "$1" &&
            attempt "restart $1" systemctl restart "$1"
    else
        note "no service manager runs, so the files for $1 take effect at its next start"
    fi
}
