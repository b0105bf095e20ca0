# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# The storage interface, and the way to each server.
#
# `netplan apply` can take every interface down. So netplan's file is for the next boot, and the
# running interface is set with ip.

netplan_file=/etc/netplan/90-sparklab.yaml

# Or lies under it, as the port of a bridge, a bond or a VLAN does.
is_management_interface() {
    local upper
    [[ $(ip -o address show dev "$1") == *" $peer_address/"* ||
        -n $(ip route show default dev "$1" && ip -6 route show default dev "$1" 2>/dev/null) ]] && return
    for upper in "/sys/class/net/$1"/upper_*; do
        is_management_interface "${upper##*/upper_}" && return
    done
    return 1
}

overlaps_management() {
    [[ $(ip -o address show to "$storage_subnet") == *" $peer_address/"* ]]
}

set_running_interface() {
    local folder=/sys/class/net/$storage_interface addresses
    addresses=$(ip -o address show dev "$storage_interface")
    if [[ -n $1 && $1 != "$storage_subnet" && $addresses == *" $1 "* ]]; then
        run_ip "no address $1" address del "$1" dev "$storage_interface"
    fi
    ((mtu == 0 || mtu == $(<"$folder/mtu"))) || run_ip "MTU $mtu" link set "$storage_interface" mtu "$mtu"
    (($(<"$folder/flags") & 1)) || run_ip "the link up" link set "$storage_interface" up
    [[ $addresses == *" $storage_subnet "* ]] ||
        run_ip "address $storage_subnet" address add "$storage_subnet" dev "$storage_interface"
}

put_interface() {
    local former=''
    replaced=()
    if [[ -z $storage_interface ]]; then
        put_files network
    elif [[ ! -d /sys/class/net/$storage_interface ]]; then
        problem "it has no interface $storage_interface"
    elif is_management_interface "$storage_interface"; then
        problem "$storage_interface is its management interface, which sparklab never changes"
    elif overlaps_management; then
        problem "$storage_subnet is on the management subnet, whose route it would take"
    elif ! command -v netplan >/dev/null; then
        problem "it has no netplan, so sparklab cannot set $storage_interface"
    else
        read_file "$netplan_file" && [[ $content =~ addresses:\ \[\"([^\"]+) ]] && former=${BASH_REMATCH[1]}
        put_files network && set_running_interface "$former"
    fi
}

# check_way TARGET TRANSPORT
check_way() {
    local route interface
    [[ $2 == rdma || -n $storage_interface ]] || return 0
    if ! route=$(ip -o route get "$1" 2>/dev/null) || ! [[ $route =~ dev\ ([^ ]+).*src\ ([^ ]+) ]]; then
        problem "it has no route to the server's address $1"
        return
    fi
    interface=${BASH_REMATCH[1]}
    if [[ ${BASH_REMATCH[2]} != "$storage_address" ]]; then
        problem "it reaches $1 from ${BASH_REMATCH[2]}, not from its storage address $storage_address"
    elif [[ $2 == rdma && $interface != lo ]] && ! has_rdma_device_on "$interface"; then
        problem "RDMA is asked for, but $interface has no RDMA device, so nothing will mount: mend that, or \`sparklab node set --transport tcp\`"
    fi
}

put_network() {
    local target
    put_interface
    # In a plan, the way may be about to be made.
    planning && ((${#replaced[@]})) && return
    for target in $targets; do check_way "${target%=*}" "${target#*=}"; done
}

# A node that is in order needs nothing below.

# Tries the new file together with the site's, in a copy.
check_network() {
    local copy status=0
    copy=$(mktemp -d) || return
    mkdir "$copy/etc" && cp -a /etc/netplan "$copy/etc/" && cp -p "$1" "$copy$netplan_file" &&
        attempt "use the new netplan file" netplan generate --root-dir "$copy" || status=1
    rm -rf "$copy"
    return "$status"
}

# run_ip WHAT ARGUMENT...
run_ip() {
    changed network "$storage_interface: $1"
    planning && return
    # NetworkManager would take the address off again.
    [[ ! -d /run/NetworkManager ]] || patiently 20 nmcli device set "$storage_interface" managed no
    attempt "set $1 on $storage_interface" ip "${@:2}"
}

# A node that is removed lets go of the address that sparklab gave it.
release_address() {
    [[ -n $storage_interface && -d /sys/class/net/$storage_interface ]] &&
        read_file "$netplan_file" && [[ $content == *"\"$storage_subnet\""* ]] &&
        ! is_management_interface "$storage_interface" &&
        [[ $(ip -o address show dev "$storage_interface") == *" $storage_subnet "* ]] || return 0
    run_ip "no address $storage_subnet" address del "$storage_subnet" dev "$storage_interface"
}
