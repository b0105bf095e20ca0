# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# The interfaces that hold a host's storage addresses, and the hardware under them.

declare -A interface_with=()

# find_link ADDRESS: sets $interface, and $port, which is another under a VLAN or a bond.
find_link() {
    local lower
    if [[ -z ${interface_with[$1]+known} ]]; then
        read -r _ interface _ < <(ip -o address show to "$1")
        interface_with[$1]=$interface
    fi
    interface=${interface_with[$1]}
    [[ -n $interface ]] || return
    port=$interface
    while lower=("/sys/class/net/$port"/lower_*) && ((${#lower[@]})); do port=${lower[0]##*/lower_}; done
}

# Sets $rdma_port to the folder of the interface's RDMA port.
find_rdma_port() {
    local file value
    for file in "/sys/class/net/$port"/device/infiniband/*/ports/*; do
        rdma_port=/sys/class/infiniband/${file##*/infiniband/}
        return
    done
    for file in /sys/class/infiniband/*/ports/*/gid_attrs/ndevs/? /sys/class/infiniband/*/parent; do
        peek "$file"
        [[ $value == "$interface" || $value == "$port" ]] || continue
        rdma_port=${file%/gid_attrs/*}
        rdma_port=${rdma_port/%parent/ports/1}
        return
    done
    return 1
}

# add_values FOLDER FILE...: appends " FILE=VALUE" to $words for each.
add_values() {
    local file value
    for file in "${@:2}"; do
        peek "$1/$file"
        words+=" $file=$value"
    done
}

# report_members_down INTERFACE: a bond stays up while any one of its members is.
report_members_down() {
    local lower value
    for lower in "/sys/class/net/$1"/lower_*; do
        lower=${lower##*/lower_}
        peek "/sys/class/net/$lower/operstate"
        [[ $value != *down ]] || fact member_down "interface=$1 member=$lower"
        report_members_down "$lower"
    done
}

facts_links() {
    local address interface port rdma_port words state
    for address in $addresses; do
        words="address=$address"
        if find_link "$address"; then
            words+=" interface=$interface"
            report_members_down "$interface"
            add_values "/sys/class/net/$interface" operstate speed mtu
            add_values "/sys/class/net/$port/device" {current,max}_link_{width,speed} numa_node
            if find_rdma_port; then
                read -r _ state <"$rdma_port/state"
                rdma_port=${rdma_port%/ports/*}
                words+=" rdma=${rdma_port##*/} rdma_state=$state"
            fi
        fi
        fact link "$words"
    done
}

# The priorities, if any, on which this side of congestion control is on.
ecn_priorities() {
    local file value
    for file in "$1"/enable/[0-7]; do
        peek "$file"
        [[ $value != 1 ]] || printf ' %s' "${file##*/}"
    done
}

# Sets $tos. The kernel shows it only while the device has a folder, and keeps it without one.
read_roce_tos() {
    local name=${rdma_port#/sys/class/infiniband/} value made=''
    local folder=/sys/kernel/config/rdma_cm/${name%%/*}
    [[ -d $folder ]] || ! mkdir "$folder" 2>/dev/null || made=yes
    peek "$folder/${name#*/}/default_roce_tos"
    [[ -z $made ]] || rmdir "$folder"
    tos=$value
    [[ -n $tos ]] || return
    # NVIDIA's own driver can override it.
    value=$(grep -so 'Global tclass=[0-9]*' "${rdma_port/\/ports\//\/tc\/}/traffic_class")
    [[ -z $value ]] || tos+=" (forced to ${value#*=})"
}

facts_qos() {
    local address interface port rdma_port ecn tos
    for address in $addresses; do
        find_link "$address" && find_rdma_port || continue
        if bounded "$patience" dcb pfc show dev "$port" prio-pfc && [[ $output == prio-pfc* ]]; then
            output=${output//?([0-7]:off|prio-pfc)*( )/}
            output=${output//:on/ }
            output=${output%% }
            fact pfc "interface=$port text=${output:+on for priority }${output:-off}"
        fi
        ecn=/sys/class/net/$port/ecn
        if [[ -d $ecn/roce_np/enable ]]; then
            fact ecn "interface=$port text=notifies on [$(ecn_priorities "$ecn/roce_np") ], reacts on [$(ecn_priorities "$ecn/roce_rp") ]"
        fi
        if [[ -e /sys/class/net/$port/device/infiniband ]] && read_roce_tos &&
            bounded "$patience" dcb -N app show dev "$port" dscp-prio; then
            output=${output#dscp-prio }
            fact dscp "interface=$port text=RoCE's type of service is $tos, and DSCP maps to priority as [${output%% }]"
        fi
    done
}

facts_gpus() {
    local device vendor value words
    for device in /sys/bus/pci/devices/*; do
        read -r vendor <"$device/vendor"
        [[ $vendor == 0x10de ]] && peek "$device/class" && [[ $value == 0x03* ]] || continue
        words=''
        add_values "$device" device numa_node
        fact gpu "${words# }"
    done
}

facts_gds() {
    local gdscheck=(/usr/local/cuda/gds/tools/gdscheck?(.py) /usr/local/cuda-*/gds/tools/gdscheck?(.py))
    [[ ! -d /sys/module/nvidia_fs ]] || fact nvidia_fs loaded=yes
    if ((${#gdscheck[@]})); then
        bounded $((3 * patience)) "${gdscheck[0]}" -p
        fact gdscheck "status=$?"
        each_line gdscheck_line
    fi
    read_file /etc/cufile.json || return 0
    output=${content//$'\r'/}
    each_line cufile_line
}

facts_link_counters() {
    local address interface port rdma_port file name value
    for address in $addresses; do
        find_link "$address" || continue
        if has ethtool && bounded "$patience" ethtool -S "$port"; then
            while read -r name value; do
                [[ $name == @(rx|tx)_@(prio[0-7]_pause|global_pause|pause_ctrl_phy|discards_phy|crc_errors_phy): ]] || continue
                fact link_counter "device=$port name=${name%:} value=$value"
            done <<<"$output"
        fi
        find_rdma_port || continue
        name=${rdma_port%/ports/*}
        for file in "$rdma_port"/?(hw_)counters/*@(err|out_of_|retry|retrans|dup|timeout|cnp|ecn|discard|downed)*; do
            peek "$file" && fact rdma_counter "device=${name##*/} name=${file##*/} value=$value"
        done
    done
}
