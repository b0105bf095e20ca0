# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# The short way through a node's script, for the usual case that nothing has to change.
#
# The shell is slow with long texts. So a node that is not pending first gets only this, and what
# stands in each template above the line "A node that is in order needs nothing below". This
# compares every file's mode, owner and SHA-256 with what they should be, and goes through the other
# checks as a plan would. If anything differs, is said, or calls a function that was left out, it
# asks for the whole script.

needs_more() { has_spoken=yes; }

# These look at nothing but what the quick check has compared.
put_files() { :; }
file_is_right() { :; }
put_accounts() { :; }
put_workspace() { :; }
hook_pam() { :; }
put_scratch() { :; }
is_usable() { :; }

# Nor do these, unless the node has a use for them. Then the real ones follow.
put_kerberos() { [[ -z $realm$secure_nfs ]] || needs_more; }
put_sssd() { [[ $sssd_owner != sparklab ]] || needs_more; }
put_network() { [[ -z $storage_interface && $targets != *=rdma* ]] || needs_more; }

# files_are_as_wanted DIGESTS: with those of $judged_files that the saved check has.
# shellcheck disable=SC2086 # lists of names without spaces
files_are_as_wanted() {
    local file found
    for file in $digested_names; do [[ -f $file ]] || return; done
    cd -- "$scratch" 2>/dev/null || return
    found=$(exec 2>/dev/null && exec sha256sum -- $digested_names "${judged_files[@]}" - \
        < <(exec stat -c '%n %f %u %g' -- $listed_names))
    cd / && test "$found" = "$wanted_digests$1"$'\n'"$listing_digest  -"
}

is_in_order() {
    local action=plan hushed=yes has_spoken='' has_complained='' saved pending
    [[ -f $saved_check ]] && mapfile -d '' saved <"$saved_check" &&
        [[ ${saved[2]-} == "$wanted_digest" ]] && files_are_as_wanted "${saved[0]}" || return
    converge_node
    # There is no lock, so this comes last: another script marks its work before it replaces a file.
    pending=("$state"/owed/*)
    [[ -z $has_spoken && ${#pending[@]} == 0 ]] && printf '%s' "${saved[1]}" >&3
}

# Fails with the whole script in $script, which is read before the lock is taken.
quick_check() {
    read_file "$state/stamp.node"
    if [[ $content != "$stamp"$'\n' ]]; then
        planning || take_lock
        check_stamp
        exec 9>&-
    fi
    if is_in_order; then
        say end ''
        return 0
    fi
    say more ''
    # The last byte is a newline.
    script=$(timeout 120 head -c "$script_size" <&4) && ((${#script} + 1 == script_size)) ||
        give_up "the wanted state did not arrive whole"
    return 1
}
