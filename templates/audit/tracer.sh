# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# Where a server's events come from: mountd's log, and the unit that traces audited exports. A tracer that
# will not start leaves the server pending, and holds up no other step.

tracer_unit=sparklab-trace.service

# By itself: a restart that reached nfs-server would stall all clients for the grace period.
activate_mountd() {
    has_service_manager && systemctl is-active --quiet nfs-mountd || return 0
    attempt "restart mountd" systemctl restart --job-mode=ignore-dependencies nfs-mountd
}

stop_tracer() {
    ! planning && has_service_manager && [[ -e /etc/systemd/system/$tracer_unit ]] || return 0
    attempt "stop the tracer" systemctl disable --quiet --now "$tracer_unit"
}

# A tracer reports its own absence when it starts. If it never will again, this does.
close_spool() {
    local alive now segments=("$state"/spool/*.log) last=0
    ! planning && read -r alive 2>/dev/null <"$state/spool/alive" || return 0
    now=$(date +%s%3N)
    ((${#segments[@]} == 0)) || last=${segments[-1]##*/}
    printf -v last '%s/spool/%010d.log' "$state" $((10#${last%.log} + 1))
    ((now - alive < 10000)) ||
        printf '#%s end\n%s gap %s - - %s\n' "$now" "$alive" "$now" the%20tracer%20was%20not%20running >"$last" || return
    rm -f "$state/spool/alive"
}

start_tracer() {
    local why=''
    if ! patiently 60 perl "$state/tracer/trace.pl" --check; then
        problem "file access is not being traced: $output"
        # One may run from before, and no record is better than a false one.
        stop_tracer
        return 1
    fi
    if ! has_service_manager; then
        problem "file access cannot be traced, since systemd does not run here"
        return 1
    fi
    attempt "create the spool" install -d -m 700 "$state/spool" || return
    # From now on, time without probes is a gap.
    [[ -s $state/spool/alive ]] || date +%s%3N >"$state/spool/alive"
    rm -f "$state/spool/failure"
    attempt "reload systemd" systemctl daemon-reload &&
        attempt "enable the tracer" systemctl enable --quiet --no-reload "$tracer_unit" || return
    patiently 630 systemctl restart "$tracer_unit" && return
    read_file "$state/spool/failure" && why=$content
    problem "file access is not being traced: ${why:-$output}"
    return 1
}

tracer_will_change() {
    local path
    for path in ${topic_paths[tracer]}; do file_is_right "$path" || return 0; done
    return 1
}

put_tracer() {
    put_files mountd
    [[ -z $untraceable ]] ||
        note "file access to $untraceable is not recorded: only the kernel's NFS server can be traced; \`sparklab export set NAME --no-audit\` ends this note"
    if [[ -z $traced ]]; then
        tracer_will_change || return 0
        stop_tracer && close_spool && put_files tracer
        return
    fi
    command -v bpftrace >/dev/null || install_packages bpftrace
    if tracer_will_change; then
        planning || mark_pending tracing
        put_files tracer || return
    elif is_pending tracing || ! systemctl is-active --quiet "$tracer_unit" 2>/dev/null; then
        changed tracer "$tracer_unit is started"
    else
        return 0
    fi
    planning || { start_tracer && clear_pending tracing; }
}

# What has been traced stays on the server, like all data.
remove_tracer() {
    stop_tracer && close_spool
    remove_files tracer mountd
}
