# shellcheck shell=bash disable=SC2154 # reimage/unit.sh sets the serial
#
# What enrolment does on a node alone.

prepare_node() {
    install_packages nfs-common autofs libnss-extrausers procps iproute2 sudo uidmap
    read_serial
    fact serial "$serial"
    fact vendor "$(cat /sys/class/dmi/id/sys_vendor 2>/dev/null)"
    [[ ! -s /etc/machine-id ]] || fact machine_id "$(sha256sum </etc/machine-id | cut -c1-32)"
    # A reimage's token has served by now.
    rm -rf /var/lib/sparklab-reimage
}
