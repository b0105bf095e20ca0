# shellcheck shell=bash disable=SC2154 # sparklab appends the variables
#
# Stock packages. Asking dpkg is slow, so a script that runs often first looks for a file of theirs.

# A node that is in order needs nothing below.

# Fails if one stays missing. A host that was enrolled with --no-install only gets a note.
install_packages() {
    local package status missing=()
    for package; do
        status=$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)
        [[ $status == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if [[ -e $state/no-install ]]; then
        note "these packages are missing, and were not installed: ${missing[*]}"
        return 1
    fi
    export DEBIAN_FRONTEND=noninteractive
    local install=(apt-get install -qy --no-install-recommends --no-remove -o DPkg::Lock::Timeout=300
        -o Dpkg::Options::=--force-confold "${missing[@]}")
    if ! planning && ! patiently 1200 "${install[@]}"; then
        patiently 300 apt-get update -q
        if ! patiently 1200 "${install[@]}"; then
            problem "cannot install ${missing[*]}: $output"
            return 1
        fi
    fi
    changed packages "${missing[*]}"
}
