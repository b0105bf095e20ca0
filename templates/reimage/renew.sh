# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# Replaces host keys or a machine-id that the host shares with another, as factory images do.

renew_host_keys() {
    local new=$state/new-keys file
    rm -rf "$new"
    mkdir -p "$new/etc/ssh" && attempt "make host keys" ssh-keygen -A -f "$new" || return
    # Types that are not made any more must not stay behind.
    for file in /etc/ssh/ssh_host_*_key?(.pub); do
        [[ -e $new$file ]] || rm -f -- "$file"
    done
    attempt "replace the host keys" mv -f -- "$new"/etc/ssh/* /etc/ssh/ || return
    rm -rf "$new"
    changed identity "SSH host keys"
    fact host_key "$(cut -d' ' -f1,2 /etc/ssh/ssh_host_ed25519_key.pub)"
    activate_sshd
}

renew_machine_id() {
    tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id || give_up "cannot write /etc/machine-id"
    [[ ! -e /var/lib/dbus/machine-id ]] || ln -sf /etc/machine-id /var/lib/dbus/machine-id
    changed identity /etc/machine-id
    fact machine_id "$(sha256sum </etc/machine-id | cut -c1-32)"
    # The journal is kept under the id, and journalctl would not find what is logged from now on.
    ! has_service_manager || attempt "restart the journal" systemctl restart systemd-journald
}

renew_identity() {
    take_lock
    [[ -z $cloned_id ]] || renew_machine_id
    [[ -z $cloned_key ]] || renew_host_keys
    say end ''
}
