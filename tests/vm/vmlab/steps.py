"""Steps that many tests in the VM lab take."""

from support.people import directory_person


def add_people(lab, *logins, options=()):
    """Puts people in the directory and adds them to the lab, in one apply."""
    people = [directory_person(lab, login) for login in logins]
    lab.sparklab("user", "add", *logins, "--strict", *options)
    return people


def mount_options(node, path):
    """The options of the NFS mount at this path, as the kernel has them; None without one."""
    for line in node.read("/proc/self/mounts").splitlines():
        _, point, kind, options, *_ = line.split()
        if point == path and kind == "nfs4":
            return set(options.split(","))
    return None


def unmount_all(node):
    node.run("findmnt -rn -t nfs4 -o TARGET | xargs -r umount")


def host_detail(result, host):
    """What a change or an apply, run with --json, says of one host."""
    return next(entry for entry in result.json["hosts"] if entry["host"] == str(host))
