# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# A server's filesystem, its NFS service, and the exports that others have made.

facts_filesystem() {
    local folder=$homes
    until [[ -e $folder || $folder != /*/* ]]; do folder=${folder%/*}; done
    if ! bounded "$patience" stat -f -c 'block=%S blocks=%b free=%a files=%c free_files=%d' -- "$folder"; then
        fact filesystem "text=${output:-it does not answer}"
        return
    fi
    local space=$output point type options
    bounded "$patience" findmnt -rno TARGET,FSTYPE,OPTIONS -T "$folder"
    read -r point type options <<<"${output##*$'\n'}"
    printf -v point '%b' "$point"
    fact filesystem "$space type=$type options=$options text=$point"
}

facts_nfsd() {
    local words=''
    if [[ $backend != knfsd ]]; then
        bounded "$patience" rdma resource show cm_id || return 0
        if [[ $output =~ LISTEN[^$'\n']*:20049 ]]; then fact listener rdma=yes; else fact listener rdma=no; fi
        return
    fi
    add_values /proc/fs/nfsd threads max_connections
    fact nfsd "${words# }"
    read_file /proc/fs/nfsd/portlist
    if [[ $content == *'rdma 20049'* ]]; then fact listener rdma=yes; else fact listener rdma=no; fi
}

# Without what backend/nfs/ganesha.c adds for the machine that reads the exports back.
digest_own_exports() {
    sed -E -e 's/; Protocols = 3, 4; /; Protocols = 4; /' \
        -e '/^ +CLIENT \{ Clients = [0-9a-f.:]+; Protocols = 3; Access_Type = MDONLY_RO; Squash = All_Squash; \}$/d' \
        -e '/^ +CLIENT \{ Clients = 100:0:0:0:[0-9a-f:]+; Access_Type = None; \}$/d' \
        -- "$exports_file" 2>/dev/null | sha256sum
}

facts_exports() {
    local table=/var/lib/nfs/etab digest
    [[ $backend != ganesha ]] || { find_ganesha; table=$ganesha_config; }
    [[ $backend == @(knfsd|ganesha) ]] || return 0
    bounded "$patience" perl -e "$exports_program" "$backend" "$table" "$exports_file" "$homes"
    fact exports "status=$?"
    read -r digest _ < <(digest_own_exports)
    fact own_exports "digest=$digest"
    printf '%s\n' "$output" >&3
}
