# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# The order of work on a node: the doors close before anyone is put out.

# The node's own files, which the checks that a glance leaves out judge by their text alone.
judged_files=(/etc/{passwd,group,nsswitch.conf,subuid,subgid,sssd/sssd.conf} "${pam_files[@]}")

converge_node() {
    local doors=shut
    planning || note_departures
    put_files users
    planning || file_is_right /var/lib/extrausers/group || owe access
    put_accounts || doors=open
    put_identity
    put_workspace
    put_logins || doors=open
    planning || end_departed
    put_mounts
    [[ $doors == open || $handover == 0 ]] || hand_over
    put_scratch
}

# A node that is in order needs nothing below.

# The verdict tells node/glance.sh that files with these digests were found right for this wanted state.
# They are taken first, so that an edit which the checks have not seen cannot pass for one they have.
converge_and_keep_verdict() {
    local digests=''
    if ! planning; then
        [[ ! -s $state/verdict ]] || : >"$state/verdict"
        # These change with the people, which must not cost the node its verdict.
        put_subids "$subids" || subids_failed=yes
        has_edited=''
        digests=$(exec sha256sum -- "${judged_files[@]}" 2>/dev/null)
    fi
    report_accounts
    converge_node
    [[ -n $digests && -z $has_edited && -z ${has_complained-} ]] || return 0
    # One that is cut short lacks its last field, and counts for nothing. sssd.conf holds a secret.
    umask 077
    printf '%s\0' "$digests" "$accounts_report" "$wanted_digest" 2>/dev/null >"$state/verdict"
}

undo_node() {
    local uid
    if read_file "$state/users"; then
        for uid in ${content#*$'\n'}; do owe departed "$uid "; done
    fi
    wanted_content[$state/users]=''
    clerk remove "$state/verdict"
    remove_logins
    end_departed
    unmount_all
    remove_identity
    remove_workspace
    remove_files automounter maps client network users
}
