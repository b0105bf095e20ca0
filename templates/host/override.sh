# shellcheck shell=bash
#
# Precedes a script that the site overrides. A copy from another version may call a function that
# is gone, and the shell would go on without that step.

trap 'exit 1' USR1
# The shell runs this in a subshell, where exit would not end the script.
command_not_found_handle() {
    printf 'sparklab:problem there is no %s: copy the scripts in lab.templates again\n' "$1" >&3
    kill -USR1 $$
}
