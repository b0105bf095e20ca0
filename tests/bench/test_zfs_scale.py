"""600 homes on OpenZFS, in the VM lab:

    sudo /usr/bin/python3 -m pytest -s tests/bench/test_zfs_scale.py
"""

import itertools
import statistics

import pytest
from support.first_steps import ROOT, add_node, add_server, enroll
from support.people import Person
from support.snapshots import PROGRAM
from support.timing import measure, show
from vmlab import zfs
from vmlab.steps import as_user
from vmlab.testing import VmLab

HOMES, CHANGED, ROUNDS = 600, 10, 3
LOGINS = [f"u{number:03}" for number in range(HOMES)]


def seconds(guest, script):
    start, *_, end = guest.run(f"set -e; date +%s.%N; {script}; date +%s.%N", timeout=1800).lines
    return float(end) - float(start)


@pytest.fixture(scope="module")
def lab():
    with VmLab() as lab:
        lab.nodes[1].stop()
        zfs.install(lab.server)
        lab.sparklab("init")
        lab.sparklab("config", "set", "quota.default", "1G")
        add_server(lab)
        lab.server.run("systemctl stop sparklab-snapshot.timer sparklab-snapshot-room.timer")
        add_node(lab, lab.nodes[0])
        enroll(lab, lab.nodes[:1])
        lab.sparklab("user", "add", *LOGINS, "--no-apply")
        show(f"onboarding {HOMES} homes", measure(lab, lab.sparklab_argv("apply", "store")))
        assert len(zfs.datasets(lab.server)) == HOMES
        yield lab


def test_a_snapshot_of_the_few_that_have_changed(lab):
    server, ours, theirs, names = lab.server, [], [], itertools.count()
    timer = f"perl {PROGRAM} hourly"
    print(f"\nthe first snapshot of all: {seconds(server, timer):.1f} s")
    change = f"for login in {' '.join(LOGINS[:CHANGED])}; do date +%N >{ROOT}/home/$login/work; done"
    for _ in range(ROUNDS):
        for took, script in (ours, timer), (theirs, f"zfs snapshot -r tank/lab@all{next(names)}"):
            server.run(change)
            took.append(seconds(server, script))
    made = server.run("zfs list -H -t snapshot -o name -s name | grep -c @sparklab-", timeout=600)
    assert int(made.stdout) == HOMES + ROUNDS * CHANGED
    ours, theirs = statistics.median(ours), statistics.median(theirs)
    print(f"{CHANGED} changed: {ours:.2f} s, and zfs snapshot -r {theirs:.2f} s: {ours / theirs:.2f} x")
    assert ours <= 2 * theirs


def test_an_apply_that_changes_nothing(lab):
    show("apply, nothing to change", measure(lab, lab.sparklab_argv("apply", "store")))
    print(f"\none zfs list: {seconds(lab.server, 'zfs list >/dev/null'):.1f} s")


def test_mountd(lab):
    server, node = lab.server, lab.nodes[0]
    lab.sparklab("apply", node, timeout=900)
    last = Person(lab, LOGINS[-1], lab.sparklab("user", "show", LOGINS[-1], "--json").json["uid"], None)
    read = f"{as_user(last)} dd if={last.home}/.profile of=/dev/null iflag=direct status=none"
    print(f"\nthe first mount: {seconds(node, read):.2f} s; a read: {seconds(node, read):.2f} s")
    print(f"exportfs -ra: {seconds(server, 'exportfs -ra'):.2f} s; the read after it: {seconds(node, read):.2f} s")
