# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# The order of work on a server. At no moment does anyone have access that they had neither before
# nor after: first the export rules shrink to what both states allow, then people leave groups and homes
# are locked, and only then do new members, folders and new rules come. Locks are the last of what
# takes access away, since a frozen filesystem holds them up.

activate_exports() { reload_exports; }

# Rules outlive their file, but a server that was installed anew has none.
is_installed_anew() { [[ -z ${found_status[$exports_file]-} && ! -e $state/started ]]; }

# Fails if a home may still be open, as on a filesystem that is away.
lock_homes() { [[ -z $locked_folders ]] || put_server_folders "$locked_folders"; }

withdraw_exports() {
    local final=${wanted_content[$exports_file]} withdrawing=yes keep_new_files=${keeps_interim-}
    [[ -n $withdraws_rules ]] && ! planning || return 0
    if is_installed_anew; then
        # If it only looks that way, the file that hook_server made takes its rules away.
        [[ ! -e $exports_file ]] || reload_exports
        return
    fi
    [[ -s $exports_file || -z $interim_exports ]] || shares_are_real || return
    # After a run that was cut short, the file can be right while the server still has the old rules.
    ! exports_are_final || return 0
    wanted_content[$exports_file]=$interim_exports
    ! file_is_right "$exports_file" || exports_are_live || mark_pending exports
    put_files exports
    local status=$?
    wanted_content[$exports_file]=$final
    wanted_status[$exports_file]='644 root root regular file'
    return "$status"
}

group_file=/var/lib/extrausers/group

# common_members present|wanted: prints that group file, with only the members that both have.
common_members() {
    local users=/var/lib/extrausers/passwd
    printf '%s' "${wanted_content[$users]}" "${wanted_content[$group_file]}" |
        perl -e "$common_members_program" "$users" "$group_file" "$1"
}

# Taking people out of groups gives nobody anything, whatever rules are in force.
shrink_groups() {
    local kept status final=${wanted_content[$group_file]} paths=${topic_paths[accounts]}
    [[ -s $group_file ]] && ! planning || return 0
    if ! file_is_right "$group_file" || ! file_is_right /var/lib/extrausers/passwd; then
        kept=$(common_members present) || return
        wanted_content[$group_file]=$kept$'\n'
        topic_paths[accounts]=$group_file
        file_is_right "$group_file" || mark_pending leavers
        put_files accounts
        status=$?
        wanted_content[$group_file]=$final
        topic_paths[accounts]=$paths
        ((status == 0)) || return 1
    fi
    flush_if_pending
}

# The accounts must still come: for a uid that it does not know, a server believes the node's groups.
hold_back_members() {
    local kept
    kept=$(common_members wanted) && wanted_content[$group_file]=$kept$'\n'
}

flush_if_pending() { planning || ! is_pending flush || { flush_groups && clear_pending leavers && clear_pending flush; }; }

exports_are_final() { file_is_right "$exports_file" && ! is_pending exports && exports_are_live; }

# Nodes that change hands need not wait for the rest of the script if no old rule is left.
# While a withdrawal is unfinished they do, or their next rules could meet the old groups.
release_waiting_nodes() {
    [[ -n $is_awaited && -z $withdraws_rules ]] && exports_are_final || return 0
    say confirmed withdrawal
}

grant_exports() {
    if [[ -z $folders_are_right ]] && ! planning && ! exports_are_final; then
        problem "no new rules were loaded, since a folder may be open that should not be"
        return 1
    fi
    if [[ -n $must_reload ]] || { file_is_right "$exports_file" && ! exports_are_live; }; then
        changed exports "the running server differs from $exports_file ${differences-}"
        planning || mark_pending exports
    fi
    put_files exports && say confirmed exports
}

# Folders made while the filesystem is away would land on the system disk.
check_filesystem() {
    filesystem_is_away || return 0
    problem "$away is not mounted, so no folders were made"
    return 1
}

# NFS servers follow links, so a rule for one would export whatever it leads to.
shares_are_real() {
    local path status=0
    while IFS= read -r path; do
        [[ -n $path ]] && cd -P -- "$path" 2>/dev/null && [[ $PWD != "$path" ]] || continue
        problem "no new access was given, since $path leads through a symbolic link to $PWD"
        status=1
    done <<<"$share_paths"
    cd / && return "$status"
}

check_running() {
    server_is_running && return
    if ! planning && has_service_manager && [[ ! -e $state/started ]]; then
        changed service "the NFS server is started"
        start_server && wait_until 30 server_is_running && return
    fi
    problem "the NFS server is not running; the exports take effect when it starts"
    return 1
}

give_no_access() {
    lock_homes
    give_up "no new access was given, since $1"
}

converge_server() {
    local mounted=yes homes_are_locked=yes folders_are_right=yes
    check_filesystem || mounted=''
    hook_server
    release_waiting_nodes
    if ! withdraw_exports; then
        shrink_groups
        give_no_access "old access could not be withdrawn"
    fi
    shrink_groups || give_no_access "the groups could not be changed"
    # Its owner may have opened a home to a group that is about to grow.
    if ! lock_homes; then
        homes_are_locked=''
        problem "no new access was given, since a home may still be open that should be locked"
        planning || hold_back_members || give_up "the groups could not be changed"
    fi
    # New rules must not meet old groups.
    put_accounts && flush_if_pending || give_up "no new access was given, since the groups could not be changed"
    put_open_folders || folders_are_right=''
    [[ -z $mounted ]] || { run_quotas "$action"; report_space; }
    put_guard
    put_identity
    put_tracer
    [[ -z $homes_are_locked ]] || { shares_are_real && grant_exports; }
    # Later, a server that is down has been stopped by someone, and is only reported.
    check_running && ! planning && [[ ! -e $state/started ]] && : >"$state/started"
    open_hand_ins
}

undo_server() {
    unhook_server && remove_files exports
    remove_guard
    remove_tracer
    remove_identity
    rm -f "$state/started"
}
