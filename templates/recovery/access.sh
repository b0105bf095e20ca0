# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# Tells which records a host has last seen, and whom it lets in by them. It changes nothing.

# list KIND: passes lines on. They can be longer and more than facts may be.
list() { sed "s/^/sparklab-has:$1 /"; }

report_access() {
    local accounts=/var/lib/extrausers
    read_file "$state/stamp.$role" && fact stamp "${content%$'\n'}"
    grep -s '^lab-' "$accounts/group" | cut -d: -f3,4 | list group
    if [[ $role == node ]]; then
        grep -s '^"' /etc/sudoers.d/sparklab-owners | cut -d'"' -f2 | list root
    else
        grep -sv '^#' "$accounts/passwd" | awk -F: '{ print $3 ":" $1 }' | list account
        # A locked home is root's, and its group is the uid.
        find "$homes/" -mindepth 1 -maxdepth 1 -type d -printf '%U:%G\n' 2>/dev/null | list home
    fi
    say end ''
}
