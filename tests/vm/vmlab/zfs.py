"""OpenZFS for the server guest."""

import os

from support import ROOT

from . import cache

RECIPE = cache.HERE.parent / "zfs/make-module"


def module():
    """The cached archive with the modules and the packages of the tools."""
    base, _ = cache.prepare()
    kernel = os.listdir(base / "root/lib/modules")
    return cache._stage("zfs", (kernel, RECIPE.read_bytes()),
                        lambda folder: cache._run_recipe(RECIPE, base, folder, downloads=True)) / "zfs.tar"


def install(guest):
    """The pool "tank" takes the place of XFS, with the dataset tank/lab at the lab's root."""
    guest.run(["tar", "-C", "/", "-x"], input=module().read_bytes(), timeout=600)
    guest.run(f"""set -e
        echo options zfs zfs_arc_max={256 << 20} >/etc/modprobe.d/zfs.conf
        modprobe zfs
        systemctl mask zfs-zed.service zfs-volume-wait.service systemd-udev-settle.service
        dpkg -i /var/local/zfs/*.deb
        umount {ROOT}
        sed -i '\\# {ROOT} #d' /etc/fstab
        wipefs -qa /dev/vdb
        zpool create -f -O mountpoint=none tank /dev/vdb
        zfs create -o mountpoint={ROOT} -o acltype=posix -o xattr=sa tank/lab
        sync""", timeout=600)


def dataset_at(guest, path):
    """The name of the dataset that is mounted there, or None."""
    return next(iter(guest.run(["findmnt", "-no", "SOURCE", "--mountpoint", path], check=False).lines), None)


def datasets(guest):
    """The mount point of each dataset that sparklab has made."""
    lines = guest.run("zfs list -H -o name,mountpoint").lines
    return dict(line.split("\t") for line in lines if "/sparklab/" in line)
