# shellcheck shell=bash disable=SC2154 # sparklab sets the variables
#
# Prints one page of a host's events. It changes nothing on the host.

own_key=''
if [[ -n $ssh_user ]]; then
    home=$(getent passwd "$ssh_user" | cut -d: -f6)
    read -r _ own_key _ < <(grep -s " sparklab-$lab_id\$" "$home/.ssh/authorized_keys" | ssh-keygen -lf - 2>/dev/null)
fi

# The account's shell may have printed half a line.
echo
perl -e "$messages_program" -e "$fetch_program" -- \
    topics "$topics" backend "$backend" traced "$traced" page_bytes "$page_bytes" spool "$state/spool" \
    ssh_user "$ssh_user" own_key "$own_key" log_position "$log_position" log_covered "$log_covered" \
    trace_position "$trace_position" trace_covered "$trace_covered" \
    ganesha_position "$ganesha_position" ganesha_covered "$ganesha_covered" || give_up "its logs could not be read"
say end ''
