# shellcheck shell=bash
#
# What enrolment does on a node alone.

prepare_node() {
    local serial
    install_packages nfs-common autofs libnss-extrausers procps iproute2 sudo uidmap
    serial=$(sed -n 's/^DGX_SERIAL_NUMBER="\?\([^"]*\).*/\1/p' /etc/dgx-release 2>/dev/null)
    fact serial "${serial:-$(cat /sys/class/dmi/id/product_serial 2>/dev/null)}"
    fact vendor "$(cat /sys/class/dmi/id/sys_vendor 2>/dev/null)"
}
