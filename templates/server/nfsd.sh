# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# The kernel server's threads and listeners. They are set in the running server as well as in its
# file, since a restart would stall every client.

tuning_file=/etc/nfs.conf.d/sparklab.conf
nfsd=/proc/fs/nfsd

# As many as the fleet, the processors or the site's own files ask for.
choose_threads() {
    local file line processors=(/sys/devices/system/cpu/cpu+([0-9]))
    threads=$((node_count / 2 > 2 * ${#processors[@]} ? node_count / 2 : 2 * ${#processors[@]}))
    threads=$((threads < 16 ? 16 : threads > 512 ? 512 : threads))
    for file in /etc/nfs.conf /etc/nfs.conf.d/*.conf; do
        [[ $file != "$tuning_file" && -r $file ]] || continue
        while read -r line; do
            if [[ $line == '['* ]]; then
                local section=${line,,}
            elif [[ ${section-} == '[nfsd]'* && $line =~ ^threads\ *=\ *([1-9][0-9]{0,3})$ ]]; then
                ((BASH_REMATCH[1] <= threads)) || threads=${BASH_REMATCH[1]}
            fi
        done <"$file"
    done
}

# tell_nfsd FILE VALUE
tell_nfsd() {
    changed tuning "$1: $2"
    planning && return
    # shellcheck disable=SC2016 # for the inner shell
    attempt "set $1 of the NFS server to '$2'" bash -c 'echo "$2" >"$1"' bash "$nfsd/$1" "$2"
}

tune_running_server() {
    local running limit=0 needed=$((2 * node_count + 20))
    read -r running <"$nfsd/threads"
    ((running >= threads)) || tell_nfsd threads "$threads"
    # At 0 the kernel allows twenty connections for each thread, which is enough.
    [[ ! -r $nfsd/max_connections ]] || read -r limit <"$nfsd/max_connections"
    ((limit == 0 || limit >= needed)) || tell_nfsd max_connections "$needed"
    [[ $transport == rdma ]] || return 0
    if ! has_rdma_device; then
        problem "RDMA is asked for, but it has no RDMA device: mend that, or \`sparklab server set --transport tcp\`"
    elif ! read_file "$nfsd/portlist" || [[ $content != *'rdma 20049'* ]]; then
        tell_nfsd portlist 'rdma 20049'
    fi
}

manages_gids() { [[ $(nfsconf --get mountd manage-gids 2>/dev/null) == @([yYtT1]*|on) ]]; }

# Restarted alone, mountd interrupts nothing.
start_managing_gids() {
    note "manage-gids is now on for all of its exports: the server decides which groups a uid is in"
    activate_mountd
}

tune_server() {
    local threads
    choose_threads
    wanted_content[$tuning_file]+="threads=$threads"$'\n'
    planning || file_is_right "$tuning_file" || manages_gids || mark_pending gids
    put_files tuning || return
    if ! planning && is_pending gids; then start_managing_gids && clear_pending gids; fi
    ! server_is_running || tune_running_server
}
