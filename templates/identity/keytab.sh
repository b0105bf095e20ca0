# shellcheck shell=bash disable=SC2154 # sparklab sets the variables
#
# The steps of giving a host its keys. $secret is a keytab in base64, or a one-time password. It
# passes only through builtins and pipes, so no process shows it.

keytab=/etc/krb5.keytab

# The keys that are not being replaced are carried over into the new file.
show_keytab() {
    local line
    [[ -s $keytab ]] || return 0
    base64 -w 1024 "$keytab" | while read -r line; do fact keytab "$line"; done ||
        problem "cannot read $keytab"
}

# Only a keytab that sparklab began is deleted when the host is removed.
mark_keytab() { [[ -e $keytab ]] || : >"$state/made-keytab"; }

install_keytab() {
    local new=/etc/.krb5.keytab.sparklab-new
    mark_keytab
    umask 077
    rm -f "$new"
    printf '%s' "$secret" | base64 -d >"$new" && sync "$new" && mv -fT "$new" "$keytab" && return
    rm -f "$new"
    problem "cannot write $keytab: is the disk full or read-only?"
}

prepare_join() {
    [[ -x /usr/sbin/adcli ]] || install_packages adcli libsasl2-modules-gssapi-mit ||
        give_up "it cannot join without adcli"
}

# run_adcli VERB OPTION...
run_adcli() {
    local name=${kerberos_name%%.*}
    patiently 120 adcli "$1" --domain="${realm,,}" --domain-controller="$controller" \
        --host-fqdn="$kerberos_name" --computer-name="${name^^}" "${@:2}"
}

# adcli replaces the one-time password with one that only this host knows.
join_domain() {
    mark_keytab
    run_adcli join --domain-realm="$realm" --login-type=computer --stdin-password \
        --service-name=host --service-name=nfs --user-principal="host/$kerberos_name@$realm" \
        < <(printf '%s' "$secret") || problem "cannot join ${realm,,}: $output"
}

# If this fails, the host joins anew.
renew_join() {
    prepare_join
    ! run_adcli update --computer-password-lifetime=0 || fact renewed yes
}
