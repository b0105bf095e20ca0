# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# The order of work on a node: the doors close before anyone is put out.

converge_node() {
    local doors=shut
    note_departures
    put_files users
    planning || file_is_right /var/lib/extrausers/group || owe access
    put_accounts || doors=open
    put_identity
    put_workspace
    put_logins || doors=open
    end_departed
    put_mounts
    [[ $doors == open ]] || hand_over
    put_scratch
}

# A node that is in order needs nothing below.

undo_node() {
    local uid
    if read_file "$state/users"; then
        for uid in ${content#*$'\n'}; do owe departed "$uid "; done
    fi
    wanted_content[$state/users]=''
    remove_logins
    end_departed
    unmount_all
    remove_identity
    remove_workspace
    remove_files automounter maps client network users
}
