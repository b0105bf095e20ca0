# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# Has the firmware boot from the network once, and reboots.

# The entry's number varies, so it is found by the MAC in its path, or else by its label.
find_network_entry() {
    local entries
    entries=$(efibootmgr -v | grep -aiE '^Boot[0-9A-F]{4}.*IPv4' | grep -aviE 'HTTP|Uri\(')
    entry=$(grep -aim1 "MAC(${mac//:/}" <<<"$entries" || grep -ai PXE <<<"$entries" | grep -avim1 'MAC(')
    entry=${entry:4:4}
    [[ -n $entry ]]
}

boot_network_next() {
    if [[ ! -d /sys/firmware/efi ]]; then
        [[ $method == hook ]] || give_up "it was not booted by UEFI, so it cannot be told to boot from the network"
        return
    fi
    command -v efibootmgr >/dev/null || install_packages efibootmgr || give_up "it lacks efibootmgr"
    mountpoint -q /sys/firmware/efi/efivars || mount -t efivarfs efivarfs /sys/firmware/efi/efivars
    find_network_entry ||
        give_up "its firmware has no PXE entry for $mac; switch network boot on at its keyboard"
    attempt "set BootNext" efibootmgr --quiet --bootnext "$entry" || give_up "it was not rebooted"
}

reboot_node() {
    report_unit
    # An image may bring the very host key that the old system had.
    if [[ $(sha256sum /var/lib/sparklab-reimage/token 2>/dev/null) == "$token_digest "* ]]; then
        fact reinstalled yes
        say end ''
        return
    fi
    [[ -z $old_serial || $serial == "$old_serial" ]] || give_up "its serial is $serial, not $old_serial"
    [[ -z $mac ]] || grep -qsxF "$mac" /sys/class/net/*/address || give_up "it has no port with the MAC $mac"
    boot_network_next
    # Late enough for this answer to get out.
    if has_service_manager; then
        attempt "reboot" systemd-run --quiet --on-active=2 --timer-property=AccuracySec=100ms systemctl reboot &&
            fact rebooting yes
    fi
    say end ''
}

stand_down() {
    report_unit
    if [[ -d /sys/firmware/efi && $(efibootmgr 2>/dev/null) == *BootNext* ]]; then
        attempt "clear BootNext" efibootmgr --quiet --delete-bootnext
    fi
    say end ''
}
