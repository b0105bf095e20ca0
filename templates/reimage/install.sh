# shellcheck shell=dash disable=SC1083,SC2154,SC3040 # for BusyBox; sparklab fills in the values
#
# Runs after serial.sh in the installer, which has set $url. Writes a golden image, and sets it up.
# The installer reboots if this ends well, and else waits for sparklab to arm it again.
set -u -o pipefail

serial={{serial}}
sha256={{sha256}}
image={{image_url}}
unpack={{unpack}}

was_refused() { grep -q 'server returned error' /tmp/complaint; }

# sparklab may have been stopped, so it is asked until it answers. Fails if the answer is no.
# The option -T makes Debian's BusyBox crash.
fetch() {
    until timeout 60 wget -q -O "$2" "$url/$1" 2>/tmp/complaint; do
        ! was_refused || return 1
        sleep 3
    done
}

stop() {
    echo "sparklab: the install stopped: $1"
    umount /target/dev /target/proc /target/sys /target 2>/dev/null
    fetch "report/$1" /dev/null
    # A disk that is untouched can still be booted.
    [ -e /tmp/touched ] || exit 0
    exit 1
}

check_unit() {
    found=$(firmware_serial) || return 0
    [ -z "$serial" ] || [ "$found" = "$serial" ] || stop wrong-unit
}

# Never a USB disk, and never a guess between two.
find_disk() {
    for _ in 1 2 3 4 5 6 7 8 9 10; do
        set --
        for disk in /dev/nvme[0-9]n[0-9] /dev/vd[a-z]; do
            [ ! -b "$disk" ] || set -- "$@" "$disk"
        done
        [ $# = 0 ] || break
        sleep 1
    done
    [ $# = 1 ] || stop no-disk
    disk=$1
}

write_disk() {
    rm -f /tmp/stream /tmp/cut
    mkfifo /tmp/stream
    sha256sum </tmp/stream >/tmp/sum &
    { wget -q -O - "$image" 2>/tmp/complaint || : >/tmp/cut; } | tee /tmp/stream | {
        $unpack | dd of="$disk" bs=1M iflag=fullblock conv=fsync 2>/dev/null && return
        # Read to the end, so that a cut transfer can be told from a failed write.
        cat >/dev/null
        return 1
    }
    written=$?
    wait
    [ ! -e /tmp/cut ]
}

fill_with_zeros() {
    head -c "$(blockdev --getsize64 "$disk")" /dev/zero | dd of="$disk" bs=1M iflag=fullblock conv=fsync 2>/dev/null
}

mount_root() {
    blockdev --rereadpt "$disk"
    for partition in "$disk"?*; do
        mount -t ext4 "$partition" /target 2>/dev/null || continue
        [ -e /target/etc/passwd ] && return
        umount /target
    done
    stop no-root
}

inside() { chroot /target /usr/bin/env PATH=/usr/sbin:/usr/bin:/sbin:/bin "$@"; }

# An image is made small, and a Spark's disk is its users' scratch.
grow_root() {
    echo ', +' | inside sfdisk --quiet --force --no-reread --no-tell-kernel -N "${partition##*[a-z]}" "$disk" &&
        inside partx --update "$disk" && inside resize2fs "$partition"
}

check_unit
find_disk
fetch seed/setup.sh /tmp/setup || stop no-seed
echo "sparklab: writing $disk"
: >/tmp/touched
# What lies beyond the image is the last users' data.
blkdiscard "$disk" || fill_with_zeros || stop not-erased
until write_disk; do
    ! was_refused || stop withdrawn
    sleep 3
done
[ "$(cut -d' ' -f1 /tmp/sum)" = "$sha256" ] || stop bad-checksum
[ "$written" = 0 ] || stop cannot-write
mount_root
for folder in dev proc sys; do mount -o bind "/$folder" "/target/$folder"; done
grow_root || fetch report/not-grown /dev/null
# The image may have been taken from this very node.
rm -rf /target/var/lib/sparklab-host
inside sh </tmp/setup || stop setup-failed
umount /target/dev /target/proc /target/sys /target || stop cannot-write
sync
# The new system can be found without this, so it is said only once.
timeout 10 wget -q -O /dev/null "$url/report/written"
echo "sparklab: installed"
