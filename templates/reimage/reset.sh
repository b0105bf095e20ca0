# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# Clears all that the lab's users can have left on a node without being root.

end_everyone() {
    local uid uids=()
    for uid in $(ps -eo ruid=,euid= | tr -s ' ' '\n' | sort -u); do
        is_users "$uid" && uids+=("$uid")
    done
    end_lingering "${uids[@]}" && end_processes "${uids[@]}"
}

# Tickets in files go with the temporary files, and jobs of cron and at with the spools.
remove_users_files() {
    local uid path place places=() paths=() theirs=(-uid +999)
    for uid in "${!local_uids[@]}"; do theirs+=(! -uid "$uid"); done
    for place in "$scratch" /tmp /var/tmp /dev/shm /dev/mqueue /run/lock /var/crash /var/mail \
        /var/spool/cron /var/lib/systemd/coredump; do
        ! is_local_folder "$place" || places+=("$place/")
    done
    while IFS= read -r -d '' path; do
        uid=${path%% *} path=${path#* }
        is_users "$uid" && ! is_mount_point "$path" && paths+=("$path")
    done < <(find "${places[@]}" -xdev -mindepth 1 "${theirs[@]}" -printf '%U %p\0' -prune)
    ((${#paths[@]})) || return 0
    printf '%s\0' "${paths[@]}" >"$state/to-remove"
    patiently 3000 xargs -0 -a "$state/to-remove" rm -rf --one-file-system -- ||
        problem "cannot remove the users' files: $output"
    rm -f "$state/to-remove"
    changed reset "scratch and temporary files"
}

remove_shared_memory() {
    local kind id uid
    for kind in shm:m:8 msg:q:8 sem:s:5; do
        while read -r id uid; do
            ! is_users "$uid" || ipcrm "-${kind:4:1}" "$id" || problem "cannot remove the IPC object $id"
        done < <(awk -v uid="${kind##*:}" 'NR > 1 { print $2, $uid }' "/proc/sysvipc/${kind%%:*}")
    done
}

# The kernel's keyrings and SSSD's ticket store outlive a user's processes.
destroy_tickets() {
    local uid store=/var/lib/sss/secrets/secrets.ldb
    if [[ -r /proc/key-users ]] && command -v kdestroy >/dev/null; then
        while IFS=': ' read -r uid _; do
            ! is_users "$uid" || setpriv --reuid "$uid" --regid 65534 --clear-groups \
                env KRB5CCNAME="KEYRING:persistent:$uid" kdestroy -Aq 2>/dev/null
        done < <(sed 's/^ *//' /proc/key-users)
    fi
    [[ -e $store ]] || return 0
    ! has_service_manager || attempt "stop sssd-kcm" systemctl stop sssd-kcm.service || return
    rm -f "$store"
    changed reset "Kerberos tickets"
}

# Rootless containers were in scratch. The daemon's images stay: they are nobody's data.
remove_containers() {
    [[ -S /run/docker.sock ]] && command -v docker >/dev/null || return 0
    patiently 900 bash -c 'docker ps -aq | xargs -r docker rm -fv && docker volume ls -q | xargs -r docker volume rm -f &&
        docker builder prune -af' || problem "cannot remove Docker's containers: $output"
    changed reset "containers and volumes"
}

drop_caches() {
    ! command -v sss_cache >/dev/null || patiently 60 sss_cache -E
    patiently 120 sh -c 'echo 3 >/proc/sys/vm/drop_caches'
}

reset_node() {
    take_lock
    hushed=yes report_accounts
    if end_everyone && unmount_all; then
        remove_containers
        destroy_tickets
        remove_users_files
        remove_shared_memory
        drop_caches
    fi
    say end ''
}
