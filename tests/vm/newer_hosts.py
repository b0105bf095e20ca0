"""For SPARKLAB_GUESTS=newer. `scripts/release-check newer` runs it, and other tests of this folder beside it."""

import pytest

from support.health import Checkup
from vmlab.steps import add_people, mount_options, reads_note


@pytest.fixture(scope="module")
def lab(running_lab):
    return running_lab


def test_the_guests_are_newer_and_sshd_has_held_nothing_against_sparklab(lab):
    guests = lab.server, *lab.nodes
    assert [guest.run(["uname", "-m"]).lines for guest in guests] == [["x86_64"], ["x86_64"], ["aarch64"]]
    for guest in guests:
        guest.run("grep -q trixie /etc/os-release && systemctl is-active ssh.socket && "
                  "sshd -T | grep '^persourcepenalties .*noauth:[1-9]'")
        log = guest.run("journalctl -u ssh.service").stdout
        assert "Accepted publickey" in log and "drop connection" not in log, log


def test_a_person_works_on_both_nodes_until_suspended(lab):
    nora, = add_people(lab, "nora", options=["--quota", "4M"])
    nora.ssh(lab.nodes[1], "echo kept >note").expect(0)
    for node in lab.nodes:
        assert reads_note(nora, node)
        assert "sec=krb5" in mount_options(node, nora.home)
    assert "No space left" in nora.ssh(lab.nodes[1], "dd if=/dev/zero of=big bs=1M count=6 conv=fsync").stderr
    lab.sparklab("user", "suspend", nora, "--strict", "--yes")
    assert not any(nora.can_log_in(node) for node in lab.nodes)


def test_all_is_in_order(lab):
    lab.sparklab("apply")
    lab.sparklab("plan")
    checkup = Checkup(lab)
    assert not checkup.named, checkup
