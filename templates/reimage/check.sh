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

# More than a new account starts with.
holds_data() {
    [[ -n $(find "$1" -xdev -name .ssh -prune -o -type f ! -name '.bash*' ! -name .profile -print -quit 2>/dev/null) ]]
}

report_local_data() {
    local folder folders=("$scratch"/* /tmp /var/tmp /var/lib/docker/volumes /var/lib/containers)
    if [[ $method != reset ]]; then
        folders+=(/home/* /root /opt /srv /raid /data)
        while read -r folder; do
            [[ $folder == /?(boot*|home) || " ${folders[*]} " == *" $folder "* ]] || folders+=("$folder")
        done < <(findmnt -lno TARGET -t ext4,xfs,btrfs,zfs)
    fi
    local deadline=$((SECONDS + 60))
    for folder in "${folders[@]}"; do
        is_local_folder "$folder" && holds_data "$folder" || continue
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
