# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# What enrolment does on a server alone.

detect_backend() {
    local threads=0
    [[ ! -r /proc/fs/nfsd/threads ]] || read -r threads </proc/fs/nfsd/threads
    if ((threads == 0)) && find_ganesha; then
        backend=ganesha
    elif ((threads == 0)) && command -v ganesha.nfsd >/dev/null && ! command -v exportfs >/dev/null; then
        backend=ganesha
    else
        backend=knfsd
    fi
}

report_filesystem() {
    local existing=$root type options point
    until [[ -e $existing ]]; do existing=${existing%/*}; existing=${existing:-/}; done
    [[ -d $existing ]] || give_up "$existing is not a folder"
    while IFS= read -r point; do
        [[ $root/ != "$point"/* ]] || mountpoint -q -- "$point" || give_up "$point is in /etc/fstab, but is not mounted"
    done < <(findmnt --fstab -lno TARGET 2>/dev/null)
    fact root_folder "$(realpath -m -- "$root")"
    fact mount_point "$(stat -c %m -- "$existing/.")"
    read -r type options < <(findmnt -no FSTYPE,OPTIONS -T "$existing" | tail -n 1)
    fact filesystem "$type"
    [[ ,$options, == *,@(prjquota|pquota),* ]] || return 0
    fact project_quotas yes
    install_packages xfsprogs
}

check_folders() {
    local folder
    while IFS= read -r folder; do
        ! would_lock_out "$folder" || refuse_folder "$folder"
    done <<<"$other_folders"$'\n'"$exported_folders"
    while IFS= read -r folder; do
        ! lacks_acls "$folder" || refuse_folder "$folder"
    done <<<"$exported_folders"
}

prepare_server() {
    [[ -n $backend ]] || detect_backend
    fact backend "$backend"
    local needed=(libnss-extrausers acl iproute2 perl rsync zstd)
    [[ $backend != knfsd ]] || needed+=(nfs-kernel-server)
    [[ $backend != ganesha ]] || command -v ganesha.nfsd >/dev/null || needed+=(nfs-ganesha nfs-ganesha-vfs)
    install_packages "${needed[@]}"
    report_filesystem
    check_folders
}
