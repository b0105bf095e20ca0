# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# The backend for NFS-Ganesha.

# A reload that is late still happens, so to put the old file back would only give access back.
keeps_interim=yes

# Finds the running daemon, and the configuration file that it was given.
find_ganesha() {
    local name arguments=() i
    ganesha_pid='' ganesha_config=/etc/ganesha/ganesha.conf
    for name in /run/ganesha/ganesha.pid /run/ganesha.pid; do
        [[ -s $name ]] && read -r i <"$name" && [[ -r /proc/$i/comm ]] || continue
        read -r name <"/proc/$i/comm"
        [[ $name != ganesha.nfsd ]] || ganesha_pid=$i
    done
    [[ -n $ganesha_pid ]] || ganesha_pid=$(pgrep -ox --ns $$ --nslist mnt,net ganesha.nfsd) || return
    mapfile -d '' arguments <"/proc/$ganesha_pid/cmdline"
    for ((i = 1; i < ${#arguments[@]}; i++)); do
        [[ ${arguments[i - 1]} != -f ]] || ganesha_config=${arguments[i]}
    done
}

# One thread takes the signal and reloads. It is done when it waits for the next.
ganesha_has_reloaded() {
    local places=("/proc/$ganesha_pid"/task/*/wchan)
    grep -qE '^ShdPnd:\s+0+$' "/proc/$ganesha_pid/status" || return
    grep -qs sigtimedwait "${places[@]}" && return
    # If the kernel does not tell where any thread waits, only the export list can show more.
    ! grep -qsvx 0 "${places[@]}" && exports_are_live
}

# Leaves the difference in $differences. While withdrawing, an export that is missing does no harm.
exports_are_live() {
    local output addresses
    find_ganesha || return 0
    read -ra addresses <<<"$own_addresses"
    patiently 30 perl -e "$checksums_program" "$exports_file" "${withdrawing-}" "${addresses[@]}" && return
    differences=$output
    return 1
}

# Ganesha rejects a reload in silence, so what it lists afterwards decides.
reload_exports() {
    find_ganesha || return 0
    if ! kill -HUP "$ganesha_pid" || ! wait_until 60 ganesha_has_reloaded; then
        problem "Ganesha did not finish reloading its exports"
        return 1
    fi
    exports_are_live && return
    problem "after a reload $differences; Ganesha's log should say why"
    return 1
}

has_passed() { ((EPOCHSECONDS > $1)); }

# Without D-Bus, those who have left a group are waited out of the cache.
flush_groups() {
    local seconds
    find_ganesha || return 0
    [[ -S /run/dbus/system_bus_socket ]] && patiently 10 dbus-send --system --print-reply --dest=org.ganesha.nfsd \
        /org/ganesha/nfsd/admin org.ganesha.nfsd.admin.purge_gids && return
    is_pending leavers || return 0
    seconds=$(sed -nE 's/^[^#]*Manage_Gids_Expiration\s*=\s*([0-9]+).*/\1/Ip' "$ganesha_config" | head -n 1)
    if read_file "$state/ganesha-to-restart" && [[ $content == "$(ganesha_process)" ]]; then
        problem "Ganesha keeps people in their old groups for half an hour: restart it once"
    elif ((${seconds:-1800} > 10)); then
        problem "Ganesha keeps people in their old groups: set Manage_Gids_Expiration = 1 in $ganesha_config, and restart it"
    else
        # Its clock may lag by a tick of the kernel.
        wait_until 15 has_passed $((EPOCHSECONDS + seconds)) && sleep 0.02
        return
    fi
    return 1
}

# Its pid and the time of its start.
ganesha_process() { cut -d' ' -f1,22 "/proc/$ganesha_pid/stat"; }

# Ganesha keeps a user's groups for half an hour unless told otherwise, and so a withdrawn grant.
shorten_group_cache() {
    local line block=''
    while IFS= read -r line; do
        edited+=$line$'\n'
        [[ -n $block || ${line,,} != *([[:blank:]])nfs_core_param* ]] || block=open
        if [[ $block == open && ${line%%#*} == *'{'* ]]; then
            [[ $line == *'}'* ]] || edited+=$'Manage_Gids_Expiration = 1; # sparklab\n'
            block=passed
        fi
    done <<<"${1%$'\n'}"
    [[ -n $block ]] || edited+=$'NFS_CORE_PARAM { Manage_Gids_Expiration = 1; } # sparklab\n'
}

hook_server() {
    local edited=''
    find_ganesha
    without_marked_lines "$ganesha_config" || give_up "cannot read $ganesha_config"
    if grep -qiE '^[^#]*Manage_Gids_Expiration' <<<"$unmarked"; then
        edited=$unmarked
    else
        shorten_group_cache "$unmarked"
    fi
    edited+="%include \"$exports_file\" # sparklab"$'\n'
    # An include that is missing would keep Ganesha from starting.
    planning || [[ -e $exports_file ]] || printf '%s' "$no_exports" >"$exports_file"
    [[ $edited != "$content" ]] || return 0
    if [[ -n $ganesha_pid && $edited == *'Expiration = 1;'*'# sparklab'* && $content != *'Expiration = 1;'* ]]; then
        note "restart Ganesha once, unless it is on D-Bus: until then, nobody can be taken out of a group"
        planning || printf '%s' "$(ganesha_process)" >"$state/ganesha-to-restart"
    fi
    planning || mark_pending exports
    edit_file exports "$ganesha_config" "$edited"
}

unhook_server() {
    find_ganesha
    rm -f "$state/ganesha-to-restart"
    remove_marked_lines exports "$ganesha_config"
}

server_is_running() { find_ganesha; }
start_server() { restart_service nfs-ganesha; }
