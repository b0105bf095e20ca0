# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# Packs, restores and destroys one user's home. Each task may be cut off anywhere and run again: a
# home comes and goes by one rename, and so does its archive. Nothing here follows a symbolic link
# inside a home.

# must WHAT COMMAND...
must() {
    local output
    output=$("${@:2}" 2>&1) && return
    ((${#output} < 400)) || output=...${output: -400}
    give_up "cannot $1: $output"
}

is_there() { [[ -e $1 || -L $1 ]]; }

refuse_mounts() {
    local targets target
    targets=$(LC_ALL=C.UTF-8 findmnt -ln -o TARGET) || give_up "cannot list the mounts"
    while IFS= read -r target; do
        [[ $target/ != "$1"/* ]] || give_up "a filesystem is mounted at $target; unmount it first"
    done <<<"$targets"
}

remove_tree() {
    refuse_mounts "$1"
    must "remove $1" rm -rf --one-file-system -- "$1"
}

# Apply has locked the home of everyone who has left: it is root's, and its group tells whose it is.
check_locked() {
    [[ -d $home && ! -L $home ]] || give_up "$home is a file or a symbolic link, where a folder should be"
    case $(stat -c '%u %g %a' -- "$home") in
    "0 $uid "@(700|2700)) refuse_mounts "$home" ;;
    "$uid "*) give_up "$home is not locked yet; run \`sparklab apply\` first" ;;
    *) give_up "$home belongs to someone else than uid $uid, so it is left alone" ;;
    esac
}

check_archive() {
    [[ -f $archive ]] || give_up "$archive is missing; put it back from a backup"
    [[ $(sha256sum <"$archive") == "$sha256  -" ]] ||
        give_up "$archive is damaged: its SHA-256 is not $sha256; put it back from a backup"
}

# The mark tells a folder of archives from the bare mount point beneath it.
check_mark() {
    [[ -e $1/$mark ]] ||
        give_up "$1 lacks $mark: is its filesystem mounted? If the folder was replaced, create that file in it"
}

check_archive_folder() {
    [[ $holds_archives == 0 ]] || check_mark "$archives"
    ! findmnt --fstab --mountpoint "$archives" >/dev/null 2>&1 || mountpoint -q -- "$archives" ||
        give_up "$archives is in /etc/fstab, but is not mounted"
}

prepare_archive_folder() {
    check_archive_folder
    [[ -d $archives ]] || [[ $may_create == 0 ]] || must "create $archives" mkdir -m 700 -- "$archives"
    [[ -d $archives ]] || give_up "$archives does not exist; create it, or change archive.folder"
    [[ $(stat -L -c %u:%A -- "$archives") == 0:d????-??-? ]] ||
        give_up "others than root may write in $archives, so no archive is put there"
    must "write in $archives" touch -- "$archives/$mark"
}

# A folder beside the home that only root can enter, and that passes nothing on to new files.
prepare_work() {
    remove_tree "$work"
    must "create $work" mkdir -m 700 -- "$work" "$work/copy"
    must "prepare $work" setfacl -bk -- "$work" "$work/copy"
    must "prepare $work" chmod g-s -- "$work" "$work/copy"
}

# ACLs travel as the extended attributes that they are, which hold numbers and not names.
run_tar() { tar --zstd --force-local --numeric-owner --xattrs --xattrs-include='*' "$@"; }

unpack() {
    must "unpack $1" run_tar --extract --file "$1" --directory "$work/copy" --same-owner \
        --same-permissions --delay-directory-restore --warning=no-timestamp
}

copy_matches_home() { perl -e "$compare_program" "$home" "$work/copy"; }

report_archive() {
    local sum
    sum=$(sha256sum <"$archive") || give_up "cannot read $archive"
    say fact "sha256 ${sum%% *}"
    say fact "bytes $(stat -c %s -- "$archive")"
}

write_checksum() (cd -- "${archive%/*}" && sha256sum -- "${archive##*/}" >"$archive.sha256")

# The proof of an archive is that it unpacks to the same tree.
task_pack() {
    if ! is_there "$home"; then
        [[ -f $archive || -n $sha256 ]] || return 0
        [[ -n $sha256 ]] || sha256=$(head -c 64 -- "$archive.sha256")
        check_archive
        report_archive
        return
    fi
    check_locked
    prepare_archive_folder
    prepare_work
    trap 'rm -rf --one-file-system -- "$work" "$archive.partial"' EXIT
    must "write in $work" touch -- "$work/started"
    must "pack $home" run_tar --create --file "$archive.partial" --directory "$home" --format=posix \
        --sparse --one-file-system --warning=no-file-ignored .
    must "write $archive.partial" sync -- "$archive.partial"
    # Forget the cached pages, so that what is verified is what the disk holds.
    must "read $archive.partial" dd if="$archive.partial" iflag=nocache count=0 status=none
    unpack "$archive.partial"
    must "verify the archive of $home, which is kept" copy_matches_home
    remove_tree "$work/copy"
    must "write $archive" mv -fT -- "$archive.partial" "$archive"
    must "write $archive.sha256" write_checksum
    must "write $archive" sync -- "$archive.sha256" "${archive%/*}"
    trap - EXIT
    report_archive
}

task_drop_original() {
    local newer
    if is_there "$home"; then
        check_locked
        check_archive
        newer=$(find "$home" -cnewer "$work/started" -print -quit 2>&1) && [[ -z $newer ]] ||
            give_up "$home is kept, since it changed after it was packed ($newer); archive it again"
        must "move $home" mv -T -- "$home" "$work/original"
    fi
    remove_tree "$work"
}

task_restore() {
    if is_there "$home"; then
        check_locked
        # Else it is here from a restore that was cut off, or someone has put it here.
        [[ $original_may_remain == 0 ]] || return 0
    fi
    check_archive
    prepare_work
    trap 'rm -rf --one-file-system -- "$work"' EXIT
    unpack "$archive"
    if is_there "$home"; then
        must "restore over $home, which differs from the archive; move it away" copy_matches_home
        return
    fi
    must "write the restored files" sync --file-system -- "$work/copy"
    must "move the restored files to $home" mv -T -- "$work/copy" "$home"
    must "write $home" sync -- "$homes"
}

task_drop_archive() {
    [[ -d $home ]] || give_up "$home is missing, so $archive is kept"
    remove_tree "$work"
    must "remove $archive" rm -f -- "$archive" "$archive.sha256"
}

task_purge() {
    check_archive_folder
    [[ -z $archive ]] || check_mark "${archive%/*}"
    if is_there "$home"; then
        check_locked
        prepare_work
        must "move $home" mv -T -- "$home" "$work/original"
    fi
    remove_tree "$work"
    must "remove the archives" rm -f -- ${archive:+"$archive" "$archive.sha256"} \
        "$archives/$uid".*."$lab_mark".tar.zst?(.sha256|.partial)
}

# Puts back what a purge that was cut off has left of a home without an archive.
task_salvage() {
    if is_there "$work/original"; then
        ! is_there "$home" || give_up "$home is in the way of $work/original; move it away"
        must "move $work/original back" mv -T -- "$work/original" "$home"
        must "write $home" sync -- "$homes"
    fi
    remove_tree "$work"
}

has_tools() { hash setfacl zstd && perl -e 'require "syscall.ph"'; } 2>/dev/null

run_task() {
    has_tools || install_packages acl perl zstd || give_up "archives need the packages acl, perl and zstd"
    ! filesystem_is_away || give_up "$away is not mounted"
    homes=$(realpath -e -- "$homes") || give_up "the folder of the homes is missing; run \`sparklab apply\` first"
    home=$homes/$login
    work=$homes/.sparklab-work.$uid
    mark=.sparklab-$lab_mark
    umask 077
    exec 7>>"$state/archive.lock" && flock 7 || give_up "cannot lock $state/archive.lock"
    "task_$task"
    say end ''
}
