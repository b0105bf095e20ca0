"""Steps that many tests in the VM lab take."""

import contextlib
import time
from datetime import datetime, timezone

from support import wait_until
from support.people import directory_person


def add_people(lab, *logins, options=()):
    """Puts people in the directory and adds them to the lab, in one apply."""
    people = [directory_person(lab, login) for login in logins]
    lab.sparklab("user", "add", *logins, "--strict", *options)
    return people


def person_with_note(lab, login):
    person, = add_people(lab, login)
    person.ssh(lab.nodes[0], "echo kept >note").expect(0)
    return person


def reads_note(person, node):
    return person.ssh(node, f"cat {person.home}/note").lines == ["kept"]


@contextlib.contextmanager
def logind_sessions(node):
    """Meanwhile, logins there get a session and a slice, as on a real Spark."""
    node.run("sed -i '/pam_systemd/s/^#//' /etc/pam.d/common-session")
    try:
        yield
    finally:
        node.run("sed -i '/pam_systemd/s/^/#/' /etc/pam.d/common-session && systemctl stop systemd-logind")


def end_jobs(lab):
    """Podman, for one, leaves a process behind, which would keep a home mounted."""
    for node in lab.nodes:
        node.run("ps -eo ruid=,pid= | awk '$1 > 10000 { print $2 }' | xargs -r kill -KILL", check=False)


def mount_options(node, path):
    """The options of the NFS mount at this path, as the kernel has them; None without one."""
    for line in node.read("/proc/self/mounts").splitlines():
        _, point, kind, options, *_ = line.split()
        if point == path and kind == "nfs4":
            return set(options.split(","))
    return None


def unmount_all(node):
    """Waits for logins that have just ended to let go."""
    wait_until(lambda: node.run("findmnt -rn -t nfs4 -o TARGET | xargs -r umount", check=False).ok, timeout=120)


def host_detail(result, host):
    """What a change or an apply, run with --json, says of one host."""
    return next(entry for entry in result.json["hosts"] if entry["host"] == str(host))


def moment_everywhere(lab):
    """A time after all that has been done and before all that will be, by every host's clock."""
    def clocks():
        return [time.time(), *(float(guest.run(["date", "+%s.%N"]).stdout) for guest in [lab.server, *lab.nodes])]

    moment = max(clocks()) + 0.01
    wait_until(lambda: min(clocks()) > moment)
    return datetime.fromtimestamp(moment, timezone.utc).isoformat(timespec="milliseconds")
