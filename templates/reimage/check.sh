# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# Who is on the node, and what its disk holds. Changes nothing.

# Leaves in $people the uids that have a session or a job. systemd makes up uids from 61184 on.
find_people() {
    local uid status program own
    local -A seen=()
    own=$(id -u -- "$ssh_user")
    while read -r uid status program; do
        ((uid >= 1000 && (uid < 61184 || uid > 65535) && uid != own)) || continue
        [[ $status == Z* || $program == @(systemd|\(sd-pam\)|catatonit|dbus-daemon) ]] || seen[$uid]=1
    done < <(ps -eo ruid=,stat=,comm=)
    people=("${!seen[@]}")
}

name_people() {
    local uid
    names=''
    for uid in "${people[@]}"; do names+=${names:+, }$(id -nu -- "$uid" 2>/dev/null || echo "uid $uid"); done
}

report_local_data() {
    local folder folders=("$scratch"/* /tmp /var/tmp /var/lib/docker/volumes /var/lib/containers)
    [[ $method == reset ]] || folders+=(/home/* /raid /data /srv)
    local deadline=$((SECONDS + 60))
    for folder in "${folders[@]}"; do
        [[ -d $folder && $(findmnt -no FSTYPE -T "$folder") != *@(nfs|autofs|cifs)* ]] || continue
        [[ -n $(find "$folder" -xdev -name '.*' -prune -o -type f -print -quit 2>/dev/null) ]] || continue
        # shellcheck disable=SC2016 # for the inner shell
        if ((SECONDS < deadline)) && patiently 20 sh -c 'du -sh -- "$1" 2>/dev/null | cut -f1' sh "$folder"; then
            fact data "$folder ($output)"
        else
            fact data "$folder (not measured)"
        fi
    done
}

check_node() {
    report_unit
    find_people
    name_people
    fact people "$names"
    report_local_data
    say end ''
}
