# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# The order of work on a node: the doors close before anyone is put out.

saved_check=$state/verdict
# The node's own files, which the checks that a quick check leaves out judge by their text alone.
judged_files=(/etc/{passwd,group,nsswitch.conf,subuid,subgid,sssd/sssd.conf,sudoers} /etc/sudoers.d/!(sparklab-*) "${pam_files[@]}")

converge_node() {
    local doors=shut
    planning || note_departures
    put_files users
    planning || file_is_right /var/lib/extrausers/group || mark_pending access
    put_accounts || doors=open
    put_identity
    put_workspace
    put_logins || doors=open
    planning || end_departed
    planning || end_shut_out
    planning || [[ $doors == open ]] || end_revoked
    if is_usable lab.prefix "$prefix"; then
        put_prefix || doors=open
        put_mounts
    else
        doors=open
    fi
    is_usable lab.scratch "$scratch" || return 0
    [[ $doors == open || $handover == 0 ]] || hand_over
    put_scratch
}

# A node that is in order needs nothing below.

# is_usable SETTING FOLDER: for one that was set while this node could not be asked.
is_usable() {
    would_lock_out "$2" || return 0
    problem "$1 $2 is not used: $objection"
    return 1
}

# The saved check tells node/quick-check.sh that files with these digests were found right for this wanted state.
# They are taken first, so that an edit which the checks have not seen cannot pass for one they have.
converge_and_save_check() {
    local digests=''
    management_uid=$(id -u -- "$ssh_user" 2>/dev/null)
    if ! planning; then
        [[ ! -s $saved_check ]] || : >"$saved_check"
        # These change with the people, which must not cost the node its saved check.
        put_subids "$subids" || subids_failed=yes
        has_edited=''
        digests=$(exec sha256sum -- "${judged_files[@]}" 2>/dev/null)
    fi
    # Half an answer would pass for rights that were taken away.
    if find_sudoers; then report_accounts; else report_accounts 3>/dev/null; fi
    converge_node
    [[ -n $digests && -z $has_edited && -z ${has_complained-} ]] || return 0
    # One that is cut short lacks its last field, and counts for nothing. sssd.conf holds a secret.
    umask 077
    printf '%s\0' "$digests" "$accounts_report" "$wanted_digest" 2>/dev/null >"$saved_check"
}

undo_node() {
    local uid
    if read_file "$state/users"; then
        for uid in ${content#*$'\n'}; do mark_pending departed "$uid "; done
    fi
    wanted_content[$state/users]=''
    file_op remove "$saved_check"
    remove_logins
    end_departed
    unmount_all
    remove_identity
    remove_workspace
    remove_files automounter maps client network users
    open_prefix
}
