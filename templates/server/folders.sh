# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# The homes and the exports' folders, and the guard that keeps them closed between two runs.

guard=$state/guard
guard_unit=sparklab-guard.service

# put_server_folders LINES: the status is 200 if one that may be exported is left wrong. The guard
# gets its list first, or it would lock a home again.
put_server_folders() {
    [[ -n $mounted ]] || return
    put_files guard
    on_filesystem "$folders_program" "$action" "$guard/lock" < <(printf '%s' "$1")
    local status=$?
    [[ $status == @(0|200|201) ]] || problem "cannot check the folders"
    return "$status"
}

# sparklab takes the rules of a wrong folder out of the wanted state, and comes again.
put_open_folders() {
    put_server_folders "$folders"
    local status=$?
    [[ $status != @(0|200) ]] || fact folders checked
    return "$status"
}

guard_is_running() { [[ -e $guard/running ]] && ! flock -n "$guard/running" true; }

start_guard() {
    if has_service_manager; then
        attempt "reload systemd" systemctl daemon-reload && restart_service "$guard_unit"
    else
        setsid -f perl "$guard/guard.pl" "$guard" &>/dev/null 3>&- 4<&- 9>&-
    fi
}

put_guard() {
    put_files guard && ! guard_is_running || return 0
    changed guard "it is started"
    planning || { start_guard && wait_until 30 guard_is_running; } ||
        problem "nothing keeps the folders closed between two runs, since $guard/guard.pl does not start"
}

# It ends with its files.
remove_guard() {
    ! has_service_manager || [[ ! -e /etc/systemd/system/$guard_unit ]] ||
        attempt "stop the guard" systemctl disable --quiet --now "$guard_unit"
    remove_files guard
    rm -rf "$guard"
}

walk_hand_ins() {
    local turn=(flock -w 600 "$guard/hand-ins")
    ! planning || turn=(timeout 20)
    # One handle is open for each level of the tree.
    ulimit -n "$(ulimit -Hn)"
    umask 077
    exec "${turn[@]}" perl -e "$hand_ins_program" "$action" <<<"$folders" 2>/dev/null 3>&- 4<&- 9>&-
}

# A large tree goes on after the script has ended.
open_hand_ins() {
    [[ -n $checks_everything && -n $mounted && $'\n'$folders == *$'\ncourse\t'* ]] || return 0
    timeout 10 cat < <(walk_hand_ins) >&3 || note "the work that is handed in is still being checked"
}
