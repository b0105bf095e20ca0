"""Steps that many tests in the VM lab take."""

import contextlib
import time
from datetime import datetime, timezone

from support import wait_until
from support.people import directory_person
from support.process import run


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


def as_user(person):
    """A process with the uid and nothing else, as under cron, a service manager or a container."""
    return f"setpriv --reuid {person.uid} --regid {person.uid} --clear-groups"


def keep_ticket(node, person):
    """Root there puts a ticket for the server in the person's own cache."""
    keytab, cache = f"/var/lib/sparklab-host/keys/by-uid/{person.uid}.keytab", f"/tmp/krb5cc_{person.uid}"
    node.run(f"""export KRB5_CONFIG=/etc/sparklab-realm/krb5.conf:/etc/sparklab-realm/default.conf KRB5CCNAME={cache}
        kinit -k -t {keytab} "$(klist -k {keytab} | awk 'END {{ print $2 }}')" &&
        kvno -S nfs "$(awk '/# sparklab$/ {{ print $2; exit }}' /etc/hosts)" && chown {person.uid} {cache}""")


@contextlib.contextmanager
def with_own_tickets(node):
    """Root there has rpc.gssd try people's own caches, should the keytab fail."""
    node.write("/etc/nfs.conf.d/zz.conf", "[gssd]\ncred-cache-directory=/tmp\n")
    node.restart("rpc-gssd")
    try:
        yield
    finally:
        node.run("rm /etc/nfs.conf.d/zz.conf && systemctl restart rpc-gssd")


@contextlib.contextmanager
def steady_job(node, person):
    """Writes and reads past the cache for as long as the block lasts, and must meet no error."""
    stop = f"/run/stop.{person}"
    script = (f"cd {person.home} && exec 3>>job && until test -e {stop}; do echo line >&3 && sync job && "
              "dd if=job iflag=direct bs=64k status=none >/dev/null && sleep .2 || exit; done")

    def goes_on():
        lines = person.lab.server.run(f"cat {person.stored_home}/job", check=False).lines
        wait_until(lambda: not job.running or person.lab.server.run(
            f"cat {person.stored_home}/job", check=False).lines != lines, timeout=120)
        assert job.running, job.wait()

    node.run(["rm", "-f", stop])
    with node.spawn([*as_user(person).split(), "bash", "-c", script]) as job:
        goes_on()
        yield goes_on
        goes_on()
        node.run(["touch", stop])
        job.wait().expect(0)


def unmount_all(node):
    """Waits for logins that have just ended to let go."""
    wait_until(lambda: node.run("findmnt -rn -t nfs4 -o TARGET | xargs -r umount", check=False).ok, timeout=120)


def unpack_packages(lab, guest, *packages):
    """For those that the guests are not offered. This machine's apt fetches them, and their scripts do not run."""
    folder = lab.work / "packages"
    (folder / "partial").mkdir(parents=True)
    status = lab.file("status", guest.read("/var/lib/dpkg/status"))
    run(["apt-get", "install", "--yes", "--download-only", "--no-install-recommends", "-o", "Debug::NoLocking=1",
         "-o", f"Dir::State::status={status}", "-o", f"Dir::Cache={folder}", "-o", f"Dir::Cache::archives={folder}",
         *packages], timeout=600)
    for package in folder.glob("*.deb"):
        run(["dpkg-deb", "--extract", package, folder / "root"])
    unpack = lab.ssh_argv("admin", guest, "sudo tar -C / -x --keep-directory-symlink")
    lab.ctl.run(["bash", "-c", 'tar -C "$0" -c . | "$@"', folder / "root", *unpack], timeout=600)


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
