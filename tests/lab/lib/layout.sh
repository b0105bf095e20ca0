# shellcheck shell=bash disable=SC2154 # lab and up.sh set the variables
# Which hosts a lab has, and their addresses.

# add_host NAME ROLE ADDRESS [STORAGE_ADDRESS...]
add_host() {
    hosts+=("$1")
    echo "$*" >>"$state/layout"
}

add_host_on_every_subnet() {
    local subnet storage=()
    for ((subnet = 1; subnet <= subnets; subnet++)); do
        storage+=("198.19.$subnet.$4")
    done
    add_host "$1" "$2" "$3" "${storage[@]}"
}

plan_hosts() {
    local i node host role addresses
    add_host_on_every_subnet ctl controller 198.18.0.2 254
    if ((with_ad)); then add_host dc dc "$DC_ADDRESS"; fi
    if ((with_ldap)); then add_host ldap ldap "$LDAP_ADDRESS"; fi
    for ((i = 1; i <= servers; i++)); do
        add_host_on_every_subnet "nfs$i" server "198.18.0.$((10 + i))" $((240 + i))
    done
    for ((i = 1; i <= nodes; i++)); do
        printf -v node 'spark%0*d' $((nodes < 100 ? 2 : 3)) "$i"
        # Servers begin at 241. Later nodes take numbers that the other subnets' nodes have.
        add_host "$node" node "198.18.$(((i - 1) / 250 + 1)).$(((i - 1) % 250 + 1))" \
            "198.19.$(((i - 1) % subnets + 1)).$(((i - 1 + (i - 1) / 240) % 240 + 1))"
    done

    mkdir -p "${hosts[@]/#/$state/hosts/}"
    while read -r host role addresses; do
        echo "$role" >"$state/hosts/$host/role"
        echo "$addresses" >"$state/hosts/$host/addresses"
    done <"$state/layout"
}

print_etc_hosts() {
    local host role address domain
    printf '127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n'
    while read -r host role address _; do
        domain=lab.example
        [[ $role == dc ]] && domain=ad.example
        echo "$address $host.$domain $host"
    done <"$state/layout"
}

print_info() {
    {
        jq -Rn --arg name "$name" --arg state "$state" --arg password "$ADMIN_PASSWORD" '{
            name: $name, state: $state, work: "\($state)/work",
            admin: {user: "admin", password: $password, key: "\($state)/admin-key"},
            hosts: [inputs / " " |
                {name: .[0], role: .[1], address: .[2], storage_addresses: .[3:]}]
        }' "$state/layout"
        if ((with_ldap)); then "$here/directory" info "$state/directory"; fi
        if ((with_ad)); then "$here/domain" info "$state/domain"; fi
    } | jq -s add
}
