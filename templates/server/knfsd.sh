# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# The backend for the Linux kernel's NFS server.

# exportfs takes what it can of any file, so to put the old one back would only give access back.
keeps_interim=yes

# Leaves the differences in $differences. While withdrawing, a rule that is missing does no harm.
exports_are_live() {
    differences=$(printf '%s' "$managed_paths" | perl -e "$etab_program" "$exports_file" "${withdrawing-}")
}

# exportfs can fail over a line that is not ours, and succeed having dropped one that is. So its
# status decides nothing: what the kernel's table holds afterwards does.
reload_exports() {
    patiently 120 exportfs -ra
    exports_are_live && return
    problem "the NFS server did not take the exports: $differences ${output:+($output)}"
    return 1
}

flush_groups() { ! server_is_running || attempt "flush the NFS server's caches" exportfs -f; }

hook_server() { tune_server; }
unhook_server() { remove_files tuning; }

server_is_running() {
    local threads
    read -r threads 2>/dev/null </proc/fs/nfsd/threads && ((threads > 0))
}

start_server() { restart_service nfs-server; }
