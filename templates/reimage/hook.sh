# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# Runs on the controller, and runs a site's hook. The hook outlives a sparklab that is killed. The
# next one waits for it here, and does not run a hook again that went well.

run_hook() {
    local mark=$SPARKLAB_SEED/hook-$SPARKLAB_ACTION
    export "${!SPARKLAB_@}"
    exec 9>>"$mark.lock" && flock 9 || give_up "cannot lock $mark.lock"
    if [[ ! -e $mark.done ]]; then
        PATH=${callers_path:-$PATH} /bin/sh -c "$hook" >"$mark.log" 2>&1 3>&- 9>&- ||
            give_up "the $SPARKLAB_ACTION hook exited with $?: $(tail -n 1 "$mark.log" | grep . || echo 'it gave no reason')"
        : >"$mark.done"
    fi
    say end ''
}
