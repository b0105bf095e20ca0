# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# Ends everybody's work while the exports still stand, so that what they wrote reaches the server.

list_terminals() { ps -o tty= -U "$1" | awk '$1 != "?" && !seen[$1]++ { print $1 }'; }

warn_people() {
    local terminal
    for terminal in $(list_terminals "$1"); do
        # A terminal whose output is stopped would block.
        [[ ! -c /dev/$terminal ]] || printf '\r\n\a%s\r\n' "$warning" | timeout 2 tee "/dev/$terminal" >/dev/null
    done
}

is_empty() {
    find_people
    ((${#people[@]} == 0))
}

wait_for_empty() {
    local deadline=$((SECONDS + $1))
    until is_empty || ((SECONDS >= deadline)); do
        say tick ''
        sleep 0.5
    done
}

# Programs get the chance to save before they are killed. Interactive shells heed only a hang-up.
ask_to_end() {
    local everyone=("${people[@]}") list=${people[*]}
    list=${list// /,}
    warn_people "$list"
    wait_for_empty "$warning_seconds"
    pkill -TERM -U "$list"
    wait_for_empty 5
    pkill -HUP -U "$list" -t "$(list_terminals "$list" | paste -sd,)" 2>/dev/null
    wait_for_empty 10
    end_processes "${everyone[@]}"
}

flush_mounts() {
    list_mounts
    ((${#lab_mounts[@]})) || return 0
    patiently 300 sync && return
    problem "the last writes have not reached the server: $output"
    return 1
}

drain_node() {
    if ! is_empty; then
        name_people
        [[ -n $force ]] || give_up "it is in use by $names"
        fact ended "$names"
        ask_to_end
    fi
    flush_mounts && fact flushed yes && unmount_all
    say end ''
}
