# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# Work on the data's filesystem: quotas, and the room that is left.

# on_filesystem PROGRAM ARGUMENT...: once the filesystem has hung, nothing more is tried on it.
on_filesystem() {
    perl -e "$watchdog_program" -e "$1" -- "${@:2}" 3>&- 9>&-
    local status=$?
    ((status != 201)) || mounted=''
    return "$status"
}

# run_quotas ACTION: for the lines that server/quotas.pl describes.
run_quotas() {
    [[ -n $quotas ]] || return 0
    on_filesystem "$tagging_program"$'\n'"$quotas_program" "$1" "$state" < <(printf '%s' "$quotas") || (($? == 201)) ||
        problem "cannot check the quotas"
}

report_space() {
    local size blocks free
    read -r size blocks free < <(stat -f -c '%S %b %a' -- "$homes" 2>/dev/null) &&
        fact space "$((size * blocks)) $((size * free))"
}

report_use() {
    run_quotas report
    report_space
    say end ''
}
