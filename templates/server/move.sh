# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# The steps of moving a home between two servers. Each can be run again.
#
# One server, the caller, runs rsync over SSH with a key made for this move. On the other, that key
# can do nothing but reach the one folder. Beside the homes, $work holds:
#
#   copy      the new copy, until it is placed
#   placed    where it was placed; until the records follow, it is still only a copy
#   sealed    on the old server: the original's path, written when the last copying began

set_up_move() {
    home=$homes/$login
    work=$homes/.sparklab-move.$uid
    secrets=$state/move.$uid
    key_mark=sparklab-move-$uid
    folder=$work/copy
    [[ -z $is_source ]] || folder=$home
    ! filesystem_is_away || give_up "$away is not mounted"
}

must() { output=$("${@:2}" 2>&1) || give_up "cannot $1: ${output:0:400}"; }
write_mark() { printf '%s' "$home" >"$work/$1" && sync -- "$work/$1" "$work"; }
is_locked() { [[ ! -L $1 && $(stat -c '%u %g %a' -- "$1" 2>/dev/null) == "0 $uid 700" ]]; }
keys_file() { keys=$(getent passwd "$ssh_user" | cut -d: -f6)/.ssh/authorized_keys; }

take_back_placed() {
    read_file "$work/placed" || return 0
    [[ -e $work/copy ]] || ! is_locked "$content" || must "take back $content" mv -T -- "$content" "$work/copy"
    must "clear $work" rm -f -- "$work/placed"
}

report_room() {
    local size free used
    read -r used _ < <(du -sxB1 -- "$folder" 2>/dev/null)
    read -r size free < <(stat -f -c '%S %a' -- "$homes")
    fact room "${used:-0} $((size * free))"
}

task_prepare() {
    command -v rsync >/dev/null || give_up "it lacks rsync; \`sparklab server enroll\` installs it"
    must "create $work" install -d -m 700 -- "$work" "$secrets"
    if [[ -n $is_source ]]; then
        [[ -d $home && ! -L $home ]] || give_up "there is no folder $home"
        must "clear $work" rm -f -- "$work/placed"
    else
        take_back_placed
        [[ ! -e $work/sealed ]] ||
            give_up "the move away from here is unfinished: run this with the other server's name first"
        [[ ! -e $home && ! -L $home ]] || give_up "$home exists already; move it away first"
        [[ -d $work/copy ]] || must "create $work/copy" mkdir -m 700 -- "$work/copy"
    fi
    report_room
    [[ -n $is_caller ]] || return 0
    [[ -s $secrets/key.pub ]] || { rm -f "$secrets/key" && must "make a key" ssh-keygen -q -t ed25519 -N '' -C '' -f "$secrets/key"; }
    fact key "$(cut -d' ' -f1,2 "$secrets/key.pub")"
}

forget_key() {
    local keys
    [[ -n $ssh_user ]] && keys_file && read_file "$keys" && [[ $content == *" $key_mark"$'\n'* ]] || return 0
    must "take the key out of $keys" setpriv --reuid "$ssh_user" --regid "$(id -g "$ssh_user")" --init-groups \
        sed -i --follow-symlinks "/ $key_mark\$/d" "$keys"
}

task_admit() {
    local keys read_only=no command="rsync --server --daemon --config=$secrets/rsyncd.conf ."
    [[ -z $is_source ]] || read_only=yes
    [[ $ssh_user == root ]] || command="sudo -n $command"
    printf '%s\n' '[home]' "path = ${folder//%/%%}" "read only = $read_only" 'use chroot = yes' 'uid = 0' 'gid = 0' \
        'numeric ids = yes' 'munge symlinks = no' 'reverse lookup = no' >"$secrets/rsyncd.conf" ||
        give_up "cannot write in $secrets"
    forget_key
    keys_file
    append_key "$keys" "restrict,command=\"$command\" $caller_key $key_mark"
}

# Leaves the end of rsync's list in $output, or of its errors if it failed.
run_rsync() {
    local ends=(peer::home/ "$folder/")
    [[ -z $is_source ]] || ends=("$folder/" peer::home/)
    printf 'peer %s\n' "$peer_key" >"$secrets/known_hosts" &&
        printf '%s\n' "HostName $peer_address" "Port $peer_port" "User $peer_user" 'HostKeyAlias peer' 'BatchMode yes' \
            "IdentityFile $secrets/key" 'IdentitiesOnly yes' "UserKnownHostsFile $secrets/known_hosts" \
            'GlobalKnownHostsFile /dev/null' 'StrictHostKeyChecking yes' 'UpdateHostKeys no' 'ConnectTimeout 20' \
            'ServerAliveInterval 15' 'LogLevel ERROR' >"$secrets/ssh_config" || give_up "cannot write in $secrets"
    output=$(rsync -aHAXS --numeric-ids --modify-window=-1 --delete --filter='-x system.*' --filter='-x trusted.SGI_*' \
        -e "ssh -F $secrets/ssh_config" "$@" -- "${ends[@]}" 2>"$secrets/errors" |
        tail -n 3) && return
    local status=$?
    output=$(tail -n 3 "$secrets/errors")
    return "$status"
}

# The owner is still at work, so files may vanish (24) or change as they are read (23).
task_copy() {
    run_rsync
    [[ $? == @(0|23|24) ]] || give_up "cannot copy: $output"
}

task_begin_last_copy() {
    is_locked "$home" || give_up "$home is not locked"
    write_mark sealed || give_up "cannot write in $work"
}

# A difference that size and time did not show is mended once.
task_finish() {
    run_rsync || give_up "cannot copy: $output"
    run_rsync --checksum --dry-run --itemize-changes && [[ -z $output ]] && return
    run_rsync --checksum || give_up "cannot copy: $output"
    run_rsync --checksum --dry-run --itemize-changes && [[ -z $output ]] ||
        give_up "the copy differs from the original: $output"
}

task_place() {
    is_locked "$work/copy" || give_up "the copy is not whole"
    [[ ! -e $home && ! -L $home ]] || give_up "$home exists already; move it away first"
    must "flush the copy" sync -f -- "$work"
    write_mark placed || give_up "cannot write in $work"
    must "place the copy" mv -T -- "$work/copy" "$home"
    must "flush $homes" sync -- "$homes"
}

# The marks share the home's filesystem, so they are gone if that was lost or replaced.
task_vouch() { [[ ! -e $work/placed || ! -d $home ]] || fact placed yes; }

# On the server that has the home, this removes only what the move has added.
task_tidy() {
    forget_key
    must "remove $work" rm -rf --one-file-system -- "$work" "$secrets"
}

retire_original() {
    read_file "$work/sealed" && [[ -e $content ]] || return 0
    local original=$content
    [[ -n $is_placed ]] || give_up "the other server no longer has the copy that it was given, so $original is kept"
    if ! is_locked "$original" || [[ -n $(find "$original" -cnewer "$work/sealed" -print -quit) ]]; then
        give_up "$original has changed since it was copied, so it is kept: save what is needed, remove it, and run this again"
    fi
    must "retire $original" mv -T -- "$original" "$work/retired"
}

# On the server that does not have the home.
task_clear() {
    take_back_placed
    retire_original
    task_tidy
}

run_task() {
    set_up_move
    "task_$task"
    say end ''
}
