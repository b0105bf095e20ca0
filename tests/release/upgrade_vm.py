"""This program takes over the kernel's server, its quotas and real mounts from the released one."""

import pytest

from support.audit import events, pick
from support.faults import check_records, converge
from support.first_steps import ROOT, add_hosts, use_directory
from support.sssd import use_node_account
from support.traces import contents
from support.upgrade import CORPUS, COURSE, OWN_FILES, check_guard, daemons, populate, probing, released, remove_hosts
from vmlab.steps import moment_everywhere
from vmlab.testing import VmLab

MIB = 1 << 20
# Direct reads go past the node's cache.
READ = "dd if=/proc/self/fd/3 of=/dev/null iflag=direct bs=4k count=1 status=none"


@pytest.fixture
def lab():
    with VmLab() as lab:
        with released(lab):
            lab.sparklab("init")
            use_directory(lab)
            use_node_account(lab)
            add_hosts(lab)
            lab.people = populate(lab, ["export", "grant", "corpus", "--user", "writer", "--rw"])
        yield lab


def reads(person, node):
    return node, person, f"exec 3<{CORPUS}/data", READ


def writes(person, node, folder):
    return node, person, f"cd {folder} && exec 3>>log", f"echo more >&3 && sync /proc/self/fd/3 && {READ}"


def reading(person, path):
    return f"setpriv --reuid {person.uid} --regid {person.uid} --clear-groups dd if={path} iflag=direct bs=4k"


def never_reads(person, node, *paths):
    return node, None, "true", " && ".join(f"! {reading(person, path)} 2>/dev/null" for path in paths)


def mounts(node):
    """A mount's id may be used again, but then its session would have failed."""
    return set(node.run("findmnt -rn -t nfs4,autofs -o ID,TARGET,SOURCE").lines)


def services(lab):
    return [daemons(lab.server, "nfsd", "sshd"), *(daemons(node, "automount", "sssd", "sshd") for node in lab.nodes)]


def size_in_df(person, node, path):
    return int(person.ssh(node, f"df -B1 --output=size {path}").expect(0).lines[-1])


def test_one_apply_is_enough_and_nobody_notices(lab):
    (shared, own), people = lab.nodes, lab.people
    student, owner, suspended = people.student, people.owner, people.suspended
    with probing(lab, reads(people.reader, shared), writes(people.writer, shared, CORPUS),
                 writes(student, shared, f"{COURSE}/hand-in/student"), writes(owner, own, owner.home),
                 reads(owner, own), never_reads(suspended, shared, f"{suspended.home}/notes", f"{CORPUS}/data")):
        mounted, running = {node: mounts(node) for node in lab.nodes}, services(lab)
        converge(lab)
        assert services(lab) == running
        for node, before in mounted.items():
            assert before <= mounts(node)

    assert not suspended.can_log_in(shared) and not student.can_log_in(own)
    assert people.teacher.ssh(shared, f"head -n 1 {COURSE}/hand-in/student/log").lines == ["more"]
    assert size_in_df(owner, own, ".") == 64 * MIB and size_in_df(people.writer, shared, CORPUS) == 32 * MIB
    check_guard(lab.server, student.stored_home)

    start = moment_everywhere(lab)
    people.writer.ssh(shared, f"echo new >{CORPUS}/new").expect(0)
    lab.sparklab("audit", "collect")
    assert ("writer", "create") in pick(events(lab.sparklab, "--since", start), "login", "action")
    check_records(lab)


def test_a_change_that_was_only_recorded_gives_nothing_on_the_way(lab):
    """Before it, the newcomer has no grant; after it, the shared node has no rule."""
    (shared, own), people = lab.nodes, lab.people
    # A mount that sparklab does not take away.
    shared.run(["mount", "-t", "nfs4", people.reader.nfs(shared).resolve(CORPUS), "/mnt"])
    assert shared.run(reading(people.reader, "/mnt/data")).lines == ["corpus"]
    with released(lab):
        lab.sparklab("pool", "remove-node", "default", shared, "--no-apply")
        lab.sparklab("export", "grant", "corpus", "--user", "newcomer", "--no-apply")
    with probing(lab, never_reads(people.newcomer, shared, "/mnt/data"), reads(people.owner, own)):
        converge(lab)
    assert not shared.run(reading(people.reader, "/mnt/data"), check=False).ok
    assert not people.reader.can_log_in(shared)


def test_hosts_that_only_the_released_program_has_touched_are_cleaned(lab):
    server, shared = lab.server, lab.nodes[0]
    lab.people.writer.ssh(shared, f"echo kept >{CORPUS}/new").expect(0)
    files = contents(server, ROOT)
    remove_hosts(lab, "ssh")
    for host in server, *lab.nodes:
        assert host.run(["find", "/etc", "-name", "*sparklab*"]).lines == []
        assert host.run(["grep", "-rlis", "sparklab", *OWN_FILES], check=False).lines == []
        assert not host.run("findmnt -t nfs4", check=False).ok
    assert contents(server, ROOT) == files
    assert server.run("exportfs").lines == [] and not server.run("pgrep -x bpftrace", check=False).ok
