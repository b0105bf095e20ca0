# shellcheck shell=bash
# What the steps share: a folder that goes with the step, and clean Debian systems in it.
set -euo pipefail

cache=${SPARKLAB_TEST_CACHE:-/var/cache/sparklab-tests}/release
mkdir -p "$cache/archives/partial"
# Not in /var/tmp, which the hosts of a lab do not see.
work=$(mktemp -d "$cache/work.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT

# Debian comes from wherever, and however, this machine's apt gets it.
bootstrap() {
    local sources
    scripts/deps release
    mapfile -t sources < <(grep -lsE '^(deb .*/debian|URIs: .*/debian)' /etc/apt/sources.list /etc/apt/sources.list.d/*)
    { apt-config dump | grep -E '^Acquire::(https?::|Check-|Retries)' || true; } >"$work/apt.conf"
    printf '%s\n' 'Acquire::Languages "none";' 'APT::Install-Recommends "false";' >>"$work/apt.conf"
    mmdebstrap --mode=root --variant=apt --include=sudo,git,openssh-client --skip=cleanup/apt/lists \
        --aptopt="$work/apt.conf" --dpkgopt=force-unsafe-io bookworm "$work/base" "${sources[@]}"
    printf '#!/bin/sh\nexit 101\n' >"$work/base/usr/sbin/policy-rc.d"
    chmod 755 "$work/base/usr/sbin/policy-rc.d"
    mv -T "$work/base" "$cache/base"
}

# Leaves a minimal Debian 12 in $root, in place of the last one.
new_system() {
    root=$work/root
    [[ -d $cache/base ]] || bootstrap
    rm -rf --one-file-system "$root"
    cp -a "$cache/base" "$root"
    cp /etc/resolv.conf /etc/hosts "$root/etc"
    inside 'apt-get -q update'
}

# inside SCRIPT: runs it there as root. Its mounts and processes end with it.
inside() {
    # shellcheck disable=SC2016 # for the inner shell
    unshare --mount --pid --fork --kill-child bash -ec '
        mount --bind "$1" "$1" && mount -t proc proc "$1/proc" && mount --rbind /dev "$1/dev"
        mount --bind "$2/archives" "$1/var/cache/apt/archives"
        exec chroot "$1" env -i PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
            ${CFLAGS:+"CFLAGS=$CFLAGS"} ${DEB_BUILD_OPTIONS:+"DEB_BUILD_OPTIONS=$DEB_BUILD_OPTIONS"} \
            HOME=/root LANG=C.UTF-8 DEBIAN_FRONTEND=noninteractive bash -euo pipefail -c "$3"' \
        - "$root" "$cache" "$1"
}

clone_to() {
    git clone --quiet --no-hardlinks . "$1"
}

# The program in $root sets up a real lab, and its users work there.
follow_the_guide() {
    scripts/deps lab test
    SPARKLAB_SYSTEM=$root /usr/bin/python3 -m pytest -q tests/release/installed_system.py
}

# awkward_inventory FORMAT: for records whose names are hard for other tools.
awkward_inventory() {
    [[ -n ${SPARKLAB-} ]] || scripts/build sparklab >&2
    mkdir "$work/lab"
    PYTHONPATH=tests /usr/bin/python3 -c 'import sys; from support import Sparklab, awkward_lab
print(awkward_lab.fill(Sparklab(sys.argv[1]))("inventory", "--format", sys.argv[2]).stdout)' "$work/lab" "$1"
}
