# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# Whoever loses a node loses their processes on it, and at a hand-over their scratch as well.

# A node that is in order needs nothing below.

# Notes, before the list is replaced, who could log in until now and may not any more.
note_departures() {
    local uid departed=''
    local -A staying=()
    ! file_is_right "$state/users" && read_file "$state/users" || return 0
    for uid in ${wanted_content[$state/users]#*$'\n'}; do staying[$uid]=1; done
    for uid in ${content#*$'\n'}; do
        [[ -n ${staying[$uid]-} ]] || departed+="$uid "
    done
    [[ -z $departed ]] || mark_pending departed "$departed"
}

end_departed() {
    local uid uids=()
    read_file "$state/owed/departed" || return 0
    for uid in $content; do
        [[ -n ${local_uids[$uid]-} || ${wanted_content[$state/users]} == *$'\n'"$uid"$'\n'* ]] || uids+=("$uid")
    done
    end_processes "${uids[@]}" && clear_pending departed
}

# The new owner's exports will make every process here act as that owner, so none may be left over.
hand_over() {
    local uid strangers=()
    if ! read_file "$state/handed-over" || [[ $content != "${stamp%% *} $handover" ]]; then
        if [[ -n ${keeps_scratch-} ]]; then
            changed handover "the last users' processes and mounts go"
        else
            changed handover "the last users' processes, mounts and scratch go"
        fi
        planning && return
        for uid in $(ps -eo ruid=,euid= | tr -s ' ' '\n' | sort -u); do
            is_stranger "$uid" && strangers+=("$uid")
        done
        end_processes "${strangers[@]}" && unmount_all && remove_strangers_scratch || return
        [[ -z $gets_root ]] || trim_disk || return
        printf '%s' "${stamp%% *} $handover" >"$state/handed-over"
    fi
    say cleared "$handover"
}

# kill_processes UID...: fails as long as there was one to kill.
kill_processes() {
    local IFS=, pids
    pids=$(ps -o pid=,stat= -U "$*" -u "$*" | awk '$2 !~ /^Z/ { printf "%s,", $1 }')
    [[ -n $pids ]] || return 0
    # shellcheck disable=SC2086 # split at the commas
    kill -KILL $pids 2>/dev/null
    return 1
}

# end_lingering UID...: or systemd would start their services again at the next boot.
end_lingering() {
    local mark uid
    for mark in /var/lib/systemd/linger/*; do
        uid=$(id -u -- "${mark##*/}" 2>/dev/null) && [[ " $* " != *" $uid "* ]] && continue
        attempt "stop ${mark##*/} from lingering" rm -f -- "$mark" || return
    done
}

end_processes() {
    (($#)) || return 0
    end_lingering "$@" || return
    if has_service_manager; then
        # This also reaches containers, whose processes have other uids.
        local slices=("${@/#/user-}")
        patiently 30 systemctl kill --signal=KILL "${slices[@]/%/.slice}"
    fi
    wait_until 15 kill_processes "$@" && return
    problem "processes of the uids $* do not end"
    return 1
}

# Not one of the node's own accounts, of which systemd makes some on the fly. Containers' ids count.
is_users() { (($1 >= 1000 && ($1 < 61184 || $1 > 65535))) && [[ -z ${local_uids[$1]-} ]]; }

# The management account may come from a directory, and so be none of the node's own.
is_stranger() { is_users "$1" && [[ " $owner_uids ${management_uid-} " != *" $1 "* ]]; }

# What is mounted there is not on this disk, whoever owns its top.
is_mount_point() {
    local content
    [[ -d $1 && ! -L $1 ]] || return
    # Asking takes a process, so a name that the kernel would not escape is looked for first.
    if [[ $1 != *[[:space:]\\#]* ]] && read_file /proc/self/mounts; then
        [[ $content == *"/${1##*/} "* ]] || return
    fi
    mountpoint -q -- "$1"
}

remove_strangers_scratch() {
    local entry uid folder status=0
    local places=() folders=()
    for folder in "$scratch" /tmp /var/tmp /dev/shm; do
        [[ $folder != "$scratch" || -z ${keeps_scratch-} ]] || continue
        ! is_local_folder "$folder" || places+=("$folder/")
    done
    ((${#places[@]})) || return 0
    # Split by hand, since read would drop the blanks that a name ends with.
    while IFS= read -r -d '' entry; do
        uid=${entry%% *} folder=${entry#* }
        is_stranger "$uid" && ! is_mount_point "$folder" && folders+=("$folder")
    done < <(find "${places[@]}" -mindepth 1 -maxdepth 1 -printf '%U %p\0')
    ((${#folders[@]})) || return 0
    patiently 3000 rm -rf --one-file-system -- "${folders[@]}" || status=1
    ((status == 0)) || problem "cannot remove the last users' scratch: $output"
    return "$status"
}
