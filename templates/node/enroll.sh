# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# What enrolment does on a node alone.

prepare_node() {
    local serial
    # shellcheck disable=SC2086 # a list of words
    install_packages nfs-common autofs libnss-extrausers procps iproute2 sudo $packages
    serial=$(sed -n 's/^DGX_SERIAL_NUMBER="\?\([^"]*\).*/\1/p' /etc/dgx-release 2>/dev/null)
    fact serial "${serial:-$(cat /sys/class/dmi/id/product_serial 2>/dev/null)}"
    fact vendor "$(cat /sys/class/dmi/id/sys_vendor 2>/dev/null)"
}
