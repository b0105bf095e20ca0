# shellcheck shell=bash disable=SC2154,SC2034 # the variables are shared with lab's other files
# Building a lab and taking it away.

LDAP_ADDRESS=198.18.0.3
DC_ADDRESS=198.18.0.4
PARALLEL_BOOTS=8

# check_number OPTION VALUE MIN MAX
check_number() {
    if [[ ! $2 =~ ^(0|[1-9][0-9]{0,7})$ ]] || (($2 < $3 || $2 > $4)); then
        usage_error "$1 takes a number from $3 to $4, not '$2'"
    fi
}

parse_options() {
    nodes=2 servers=1 subnets=1 with_ldap=1 with_kdc=0 with_ad=0 owner=0 shares=() hosts=()
    while (($# > 0)); do
        case $1 in
        --nodes) check_number "$1" "${2-}" 0 500 && nodes=$2 && shift ;;
        --servers) check_number "$1" "${2-}" 0 9 && servers=$2 && shift ;;
        --subnets) check_number "$1" "${2-}" 1 3 && subnets=$2 && shift ;;
        --owner) check_number "$1" "${2-}" 1 4194304 && owner=$2 && shift ;;
        --ldap) with_ldap=1 ;;
        --no-ldap) with_ldap=0 ;;
        --kdc) with_kdc=1 ;;
        --ad) with_ad=1 ;;
        --share)
            [[ -d ${2-} ]] || usage_error "--share takes a folder, not '${2-}'"
            shares+=("$(realpath "$2")")
            shift
            ;;
        *) usage_error "unknown option '$1'" ;;
        esac
        shift
    done
    ((nodes <= 240 * subnets)) || usage_error "a subnet has room for 240 nodes; give more --subnets"
    ((with_ldap || !with_kdc)) || usage_error "--kdc runs on the host that --no-ldap leaves out"
}

check_machine() {
    local folder
    for folder in /etc /usr /var; do
        ! mountpoint -q "$folder" || die "$folder must be on the root filesystem"
    done
    mkdir -p "$labs"
    [[ -O $labs && ! -L $labs ]] || die "$labs is not root's own folder; set SPARKLAB_LAB_DIR"
    is_off switch || die "the lab '$name' is already up; end it with 'lab down'"
}

prepare_controller() {
    local program
    program=$(realpath -m "${SPARKLAB:-$checkout/build/sparklab}")
    if [[ -d ${program%/*} ]]; then shares+=("${program%/*}"); fi
    printf '%s\n' "$checkout" "${shares[@]}" | sort -u >"$state/hosts/ctl/shares"
    ln -s "$program" "$state/hosts/ctl/sparklab"
    ssh-keygen -q -t ed25519 -N '' -C admin@ctl -f "$state/admin-key"
    mkdir "$state/work"
}

create_directories() {
    local kdc=()
    if ((with_kdc)); then kdc=(--kdc); fi
    if ((with_ldap)); then
        "$here/directory" create "$state/directory" "$LDAP_ADDRESS" --ca "$state/ca" "${kdc[@]}"
    fi
    if ((with_ad)); then
        "$here/domain" create "$state/domain" "$DC_ADDRESS" "$state/ca" "$labs/.cache"
    fi
}

boot_all() {
    local lane i lanes=() failed=0
    for ((lane = 0; lane < PARALLEL_BOOTS; lane++)); do
        for ((i = lane; i < ${#hosts[@]}; i += PARALLEL_BOOTS)); do
            power_on "${hosts[i]}"
        done &
        lanes+=($!)
    done
    for lane in "${lanes[@]}"; do
        wait "$lane" || failed=1
    done
    return "$failed"
}

up() {
    parse_options "$@"
    check_machine
    down
    mkdir "$state"
    trap down EXIT
    plan_hosts
    prepare_controller
    build_base
    start_switch
    create_directories
    boot_all
    print_info >"$state/info.json"
    trap - EXIT
    echo "The lab '$name' is up, with ${#hosts[@]} hosts. 'lab info' describes them."
}

# Nothing is mounted outside the switch's namespace, so this deletes the lab's own files only.
down() {
    kill_init switch
    rm -rf --one-file-system "$state"
}
