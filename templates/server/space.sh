# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# Quotas, and the room that is left.

# run_quotas ACTION: for the lines that server/quotas.pl describes.
run_quotas() {
    [[ -n $quotas ]] || return 0
    printf '%s' "$quotas" | perl -e "$tagging_program" -e "$quotas_program" "$1" "$state" 3>&- 9>&- ||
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
