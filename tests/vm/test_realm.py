"""The lab's own Kerberos realm, as `server add` sets it up. slow_realm.py has the long scenarios."""

import pytest

from support import wait_until
from support.health import Checkup
from vmlab.steps import add_people, as_user, keep_ticket, mount_options, reads_note, steady_job, with_own_tickets

KEYS = "/var/lib/sparklab-host/keys/by-uid"
# Root on the node gets a file's handle as one user, and sends it as another.
BY_HANDLE = """
import mmap, os, sys
os.seteuid(int(sys.argv[1]))
handle = os.open(sys.argv[3], os.O_PATH)
os.seteuid(0)
os.seteuid(int(sys.argv[2]))
page = mmap.mmap(-1, 4096)
print(page[:os.readv(os.open(f"/proc/self/fd/{handle}", os.O_RDONLY | os.O_DIRECT), [page])].decode())
"""


@pytest.fixture(scope="module")
def lab(running_lab):
    return running_lab


@pytest.fixture(scope="module")
def people(lab):
    kaja, kurt = add_people(lab, "kaja", "kurt")
    kaja.ssh(lab.nodes[0], "echo kept >note").expect(0)
    return kaja, kurt


def test_a_uid_gets_its_own_tickets_and_nobody_sees_the_keys(lab, people):
    kaja, kurt = people
    node = lab.nodes[0]
    assert node.run(f"{as_user(kaja)} stat -c %U {kaja.home}/note").lines == ["kaja"]
    assert {"sec=krb5", "proto=rdma"} <= mount_options(node, kaja.home)
    for become in "", as_user(kurt), "setpriv --reuid 1000 --regid 1000 --clear-groups":
        assert "Permission denied" in node.run(f"{become} cat {kaja.home}/note", check=False).stderr
    assert "Permission denied" in node.run(f"{as_user(kaja)} cat {KEYS}/{kaja.uid}.keytab", check=False).stderr
    through_gssd = f"/proc/{node.run('pgrep -x rpc.gssd').lines[0]}/root/run/sparklab-keys/{kaja.uid}.keytab"
    assert node.exists(through_gssd) and not node.run(f"{as_user(kaja)} cat {through_gssd}", check=False).ok
    assert not node.run(f"find /tmp /run -xdev -uid {kaja.uid}").lines
    assert "SPARKLAB" not in node.read("/etc/krb5.conf") and not node.exists("/etc/krb5.keytab")


def test_a_handle_opens_nothing_in_anothers_home(lab, people):
    kaja, kurt = people
    lab.server.write(f"{kaja.stored_home}/open/to-all", "secret", 0o644)

    def read_as(person):
        command = ["python3", "-c", BY_HANDLE, kaja.uid, person.uid, f"{kaja.home}/open/to-all"]
        return lab.nodes[0].run(command, check=False)

    assert read_as(kaja).lines == ["secret"]
    assert "Stale file handle" in read_as(kurt).stderr


def test_a_file_that_is_closed_is_unlocked(lab, people):
    """A node that did this under its own name would fail the server's subtree check."""
    kaja, _ = people
    for node in lab.nodes:
        node.run(f"{as_user(kaja)} flock --nonblock {kaja.home}/lock true")


def test_rpc_gssd_touches_no_cache_that_a_user_offers(lab):
    """It would renew the lab's ticket into it, and so hand that to the user."""
    kit, = add_people(lab, "kit")
    node = lab.nodes[1]
    keytab = f"{KEYS}/{kit.uid}.keytab"
    keep_ticket(node, kit)
    node.run(["mv", keytab, "/root/kept"])
    try:
        assert not node.run(f"{as_user(kit)} ls {kit.home}/", check=False).ok
        with with_own_tickets(node):
            wait_until(lambda: node.run(f"{as_user(kit)} ls {kit.home}/", check=False).ok, timeout=120)
    finally:
        node.run(f"mv /root/kept {keytab} && rm /tmp/krb5cc_{kit.uid}")


def test_the_server_alone_takes_a_node_from_someone_with_a_valid_ticket(lab, people):
    kaja, kurt = people
    node = lab.nodes[1]
    lab.sparklab("pool", "add-node", "kurts", node, "--no-apply")
    lab.sparklab("group", "add", "kurts", "--pool", "kurts", "--no-apply")
    lab.sparklab("group", "add-member", "kurts", kurt, "--no-apply")
    keep_ticket(node, kaja)

    def answers():
        """Even nobody would get this."""
        return node.run(f"{as_user(kaja)} stat -f {kaja.home}/", check=False).ok

    assert answers()
    try:
        with with_own_tickets(node), steady_job(node, kurt):
            lab.sparklab("pool", "remove-node", "default", node, "--yes", "--no-apply")
            lab.sparklab("apply", lab.server)
            assert node.exists(f"{KEYS}/{kaja.uid}.keytab") and not answers()
            assert reads_note(kaja, lab.nodes[0])
            lab.sparklab("apply", node)
            assert sorted(node.run(["ls", KEYS]).lines) == ["0.keytab", f"{kurt.uid}.keytab"]
    finally:
        node.run(["rm", f"/tmp/krb5cc_{kaja.uid}"])
        lab.sparklab("pool", "add-node", "default", node, "--no-apply")
        lab.sparklab("pool", "remove-node", "kurts", node, "--strict", "--yes")
    wait_until(answers)


def test_new_keys_disturb_no_job_and_the_old_ones_are_dead(lab, people):
    kaja, _ = people
    node = lab.nodes[0]
    node.run(["cp", f"{KEYS}/{kaja.uid}.keytab", "/root/old.keytab"])
    log_in = ("KRB5_CONFIG=/etc/sparklab-realm/krb5.conf kinit -c MEMORY: -k -t /root/old.keytab "
              "$(klist -k /root/old.keytab | awk 'END { print $2 }')")
    node.run(log_in)
    with steady_job(node, kaja) as goes_on:
        lab.sparklab("keytab", "rotate", "--strict")
        lab.server.run("echo 1 >/proc/net/rpc/auth.rpcsec.context/flush")
        goes_on()
    assert "Password incorrect" in node.run(log_in, check=False).stderr


def test_doctor_names_each_fault_and_apply_mends_it(lab, people):
    kaja, _ = people
    first, second = lab.nodes
    lab.server.stop("sparklab-kdc")
    first.stop("rpc-gssd")
    second.run(f"cp {KEYS}/0.keytab {KEYS}/{kaja.uid}.keytab")
    checkup = Checkup(lab)
    assert {f"{host} tickets" for host in (lab.server, first, second)} <= checkup.named.keys(), checkup
    for host, cause in (lab.server, "KDC is down"), (first, "rpc-gssd is not running"), (second, "stale"):
        assert cause in checkup.detail(host, "tickets")
    lab.sparklab("apply")
    lab.server.run("echo 1 >/proc/net/rpc/auth.rpcsec.context/flush")
    assert reads_note(kaja, first) and reads_note(kaja, second)
