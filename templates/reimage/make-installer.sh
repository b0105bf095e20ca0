#!/bin/sh
# Usage: sh make-installer FOLDER
#
# Makes the network installer for golden images: FOLDER/kernel and FOLDER/initrd. Run it as root on
# a machine like those to be installed, with the package busybox-static.
set -eu
PATH=/usr/sbin:/usr/bin:/sbin:/bin

die() {
    echo "make-installer: $1" >&2
    exit 1
}

[ $# = 1 ] || die "name the folder for the kernel and the initrd"
version=${KERNEL_VERSION:-$(uname -r)}
if ! busybox=$(command -v busybox) || ldd "$busybox" >/dev/null 2>&1; then die "install busybox-static"; fi
[ -r "/boot/vmlinuz-$version" ] || die "cannot read /boot/vmlinuz-$version; run this as root"
mkdir -p "$1"
out=$(cd "$1" && pwd)
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
cd "$root"
mkdir bin dev modules proc sys target tmp
cp "$busybox" bin/busybox

# The usual drivers, and whichever this machine's ports and disks have.
drivers='virtio_pci virtio_blk virtio_net nvme r8127 r8169 realtek crc32c_generic ext4'
for link in /sys/class/net/*/device/driver/module /sys/block/*/device/driver/module; do
    [ ! -e "$link" ] || drivers="$drivers $(basename "$(readlink "$link")")"
done
for driver in $drivers; do
    modprobe --set-version "$version" --show-depends "$driver" 2>/dev/null || true
done | awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | while read -r file; do
    module=${file##*/}
    module=modules/${module%.ko*}.ko
    case $file in
    *.zst) zstd -dc "$file" ;;
    *.xz) xz -dc "$file" ;;
    *.gz) gzip -dc "$file" ;;
    *) cat "$file" ;;
    esac >"$module"
    echo "/$module" >>modules/order
done

cat >bin/lease <<'END'
#!/bin/sh
[ "$1" = bound ] || exit 0
ifconfig "$interface" "$ip" netmask "${subnet:-255.255.255.0}"
[ -z "$router" ] || route add default gw "${router%% *}"
END

# The work itself is fetched, so that it follows sparklab's templates.
cat >init <<'END'
#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/bin
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
exec </dev/console >/dev/console 2>&1
for module in $(cat /modules/order); do insmod "$module"; done
for word in $(cat /proc/cmdline); do
    case $word in
    sparklab.url=*) export url="${word#*=}" ;;
    sparklab.mac=*) mac=${word#*=} ;;
    esac
done
until port=$(grep -lsxF "$mac" /sys/class/net/*/address); do sleep 1; done
port=$(basename "${port%/address}")
ip link set "$port" up
# Without a client id, so that it is known by its MAC, as the firmware was.
until udhcpc -i "$port" -C -f -q -n -T 1 -t 20 -s /bin/lease; do :; done
echo "sparklab: waiting for $url"
until timeout 60 wget -q -O /tmp/install "$url/install" 2>/dev/null && sh /tmp/install; do sleep 3; done
reboot -f
END
chmod 755 init bin/lease

find . | "$busybox" cpio -o -H newc 2>/dev/null | gzip >"$out/initrd"
install -m 644 "/boot/vmlinuz-$version" "$out/kernel"
echo "made $out/kernel and $out/initrd"
