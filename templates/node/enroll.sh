# shellcheck shell=bash disable=SC2154 # reimage/unit.sh sets the serial
#
# What enrolment does on a node alone.

prepare_node() {
    ! would_lock_out "$prefix" || refuse_folder "lab.prefix $prefix"
    ! would_lock_out "$scratch" || refuse_folder "lab.scratch $scratch"
    install_packages nfs-common autofs libnss-extrausers procps iproute2 sudo uidmap acl
    find_sudoers || give_up "the host is not enrolled"
    read_serial
    fact serial "$serial"
    fact vendor "$(cat /sys/class/dmi/id/sys_vendor 2>/dev/null)"
    [[ ! -s /etc/machine-id ]] || fact machine_id "$(sha256sum </etc/machine-id | cut -c1-32)"
    # A reimage's token has served by now.
    rm -rf /var/lib/sparklab-reimage
}
