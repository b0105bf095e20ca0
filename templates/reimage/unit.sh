# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# Which unit this is, and which system runs on it.

# The firmware's serial goes first: /etc/dgx-release is copied along with a disk.
read_serial() {
    serial=$(firmware_serial) ||
        serial=$(sed -n 's/^DGX_SERIAL_NUMBER="\?\([^"]*\).*/\1/p' /etc/dgx-release 2>/dev/null)
}

report_unit() {
    local file
    read_serial
    fact serial "$serial"
    for file in /sys/class/net/*/address; do fact port "$(<"$file")"; done
    fact boot "$(</proc/sys/kernel/random/boot_id)"
    ! read_file "$state/machine" || fact machine "${content%$'\n'}"
}

# For a system whose host key is not trusted yet, so it is told nothing.
report_arrival() {
    report_unit
    ! read_file /var/lib/sparklab-reimage/token || fact token "${content%$'\n'}"
    say end ''
}
