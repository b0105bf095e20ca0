# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# Kerberos on a host. $realm is empty where sparklab leaves Kerberos alone.

keytab=/etc/krb5.keytab
# The format has no comments after a line, so this one is known by its text.
realm_line='include /etc/sparklab-krb5.conf'

# It goes first, since the first value of a setting counts.
include_realm() {
    if [[ ! -e /etc/krb5.conf ]]; then
        changed krb5 /etc/krb5.conf
        planning || printf '%s\n' "$realm_line" >/etc/krb5.conf || problem "cannot write /etc/krb5.conf"
    elif read_file /etc/krb5.conf && [[ $'\n'$content != *$'\n'"$realm_line"$'\n'* ]]; then
        edit_file krb5 /etc/krb5.conf "$realm_line"$'\n'"$content"
    fi
}

# A keytab holds each principal as counted strings, so no Kerberos program is needed to find one.
keytab_has() {
    [[ -s $keytab ]] &&
        perl -0777 -e '$name = pack("(n/a*)*", @ARGV); exit(index(<STDIN>, $name) < 0)' \
            "$realm" "$1" "$kerberos_name" <"$keytab"
}

check_keytab() {
    if [[ $keytab_owner == site ]]; then
        [[ -s $keytab || (-z $secure_nfs && ${sssd_owner-} != sparklab) ]] && return
        problem "there is no $keytab: put one there, or set kerberos.realm, kerberos.admin_keytab and kerberos.admin_principal for sparklab to make it"
        return 1
    fi
    [[ -z $keytab_is_stale ]] && keytab_has host && { [[ $role == node ]] || keytab_has nfs; } && return
    if planning; then
        changed keytab "keys for $kerberos_name"
        return
    fi
    fact needs-keytab yes
    problem "it has no current keys for $kerberos_name"
    return 1
}

name_servers() {
    without_marked_lines /etc/hosts || return 0
    [[ -n $server_names || $content == *' # sparklab'* ]] || return 0
    [[ $content == "$server_names$unmarked" ]] || edit_file krb5 /etc/hosts "$server_names$unmarked"
}

runs_kernel_server() { [[ $role == server && $nfs_backend == knfsd ]]; }

# keep_gss_running PROGRAM UNIT...: they start at boot by themselves, once there is a keytab.
keep_gss_running() {
    has_service_manager && ! pgrep -x "$1" >/dev/null || return 0
    changed gss "${*: -1} is started"
    planning && return
    attempt "start ${*: -1}" systemctl start auth-rpcgss-module "${@:2}" || return
    wait_until 10 pgrep -x "$1" >/dev/null || problem "${*: -1} does not run: see \`journalctl -u ${*: -1}\` there"
}

put_secure_nfs() {
    put_files idmap
    put_files gss
    [[ $role == server ]] || name_servers
    [[ -n $secure_nfs ]] || return 0
    if [[ $role == node ]]; then
        keep_gss_running rpc.gssd rpc_pipefs.target rpc-gssd
    elif runs_kernel_server; then
        keep_gss_running 'rpc.svcgssd|gssproxy' rpc-svcgssd
    fi
}

# Fails while the host lacks keys that it needs.
put_kerberos() {
    if [[ -z $realm ]]; then
        [[ -z ${found_status[/etc/sparklab-krb5.conf]-} ]] || remove_kerberos_settings
        [[ -z $secure_nfs ]] || check_keytab
        return 0
    fi
    [[ $role == server || -x /usr/bin/kinit ]] || install_packages krb5-user
    put_files krb5 && include_realm
    check_keytab || return
    put_secure_nfs
    return 0
}

# A node that is in order needs nothing below.

# The line goes before the file does: Kerberos stops working over an include that is missing.
exclude_realm() {
    if read_file /etc/krb5.conf && [[ $content == *"$realm_line"$'\n'* ]]; then
        edit_file krb5 /etc/krb5.conf "${content/"$realm_line"$'\n'/}" || return
    fi
    remove_files krb5
}

activate_idmap() {
    has_service_manager || return 0
    # It fails where no name has been looked up yet.
    patiently 30 nfsidmap -c
    [[ ! -e /proc/fs/nfsd/threads ]] || attempt "restart nfs-idmapd" systemctl try-restart nfs-idmapd
}

activate_gss() {
    ! has_service_manager || attempt "restart rpc-svcgssd" systemctl try-restart rpc-svcgssd
}

remove_kerberos_settings() {
    [[ $role == server ]] || remove_marked_lines krb5 /etc/hosts
    remove_files gss
    [[ $action != undo ]] || is_only_role || return 0
    remove_files idmap
    exclude_realm
}

remove_kerberos() {
    remove_kerberos_settings
    is_only_role && [[ -e $state/made-keytab ]] || return 0
    changed keytab "$keytab"
    rm -f "$keytab" "$state/made-keytab"
}
