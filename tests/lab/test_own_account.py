"""Hosts whose sudo asks for a password, so that sparklab logs in to an account of its own."""

import pytest

from support import local_person, set_up
from support.audit import events
from support.terminal import converse

OWN_KEYS = "/var/lib/sparklab-account/.ssh/authorized_keys"


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab(nodes=1, servers=2)
    lab.nodes[0].start("syslog")
    lab.nodes[0].restart("sshd")
    set_up(lab)
    for noun, host in ("node", lab.nodes[0]), *(("server", server) for server in lab.servers):
        host.run("rm /etc/sudoers.d/admin")
        converse(lab, [noun, "enroll", host], [("for sudo", lab.info["admin"]["password"])])
    lab.ada = local_person(lab, "ada")
    return lab


def test_a_home_moves_between_such_servers(lab):
    here, there = sorted(lab.servers, key=lambda server: not server.exists(lab.ada.stored_home))
    here.write(f"{lab.ada.stored_home}/notes", "mine")
    lab.sparklab("user", "move", lab.ada, "--server", there)
    assert there.read(f"{lab.ada.stored_home}/notes") == "mine"
    assert all("sparklab-move" not in server.read(OWN_KEYS) for server in lab.servers)


def test_the_audit_tells_sparklab_from_the_administrator(lab):
    node = lab.nodes[0]
    lab.ssh("admin", node, "true", check=True)
    lab.sparklab("apply", node)
    lab.sparklab("audit", "collect", node)
    rows = events(lab.sparklab, "--node", node)
    assert ("admin", "login") in {(row["login"], row["action"]) for row in rows}
    # That is enrolment's trial of its rule.
    assert {row["detail"].split("/")[-1] for row in rows if row["login"] == "sparklab"} == {"true"}
    assert "sparklab" in {row["login"] for row in events(lab.sparklab, "--node", node, "--action", "manage")}


def test_another_labs_key_goes_at_enrolment(lab):
    node = lab.nodes[0]
    old = lab.new_key("old")
    node.append(OWN_KEYS, " ".join(old.public.split()[:2]) + " sparklab-0123abcd\n")
    assert lab.ssh("sparklab", node, key=old).ok
    lab.sparklab("node", "enroll", node)
    assert not lab.ssh("sparklab", node, key=old).ok


def test_enrolment_keeps_its_only_way_in(lab):
    """As after a reimage, with an image that limits where people log in from."""
    node = lab.nodes[0]
    node.write("/etc/ssh/sshd_config.d/image.conf", "AllowUsers ada@*\n")
    node.write("/etc/ssh/sshd_config.d/sparklab-account.conf", "Match User sparklab\n    AllowUsers *\n")
    node.restart("sshd")
    for options in (), ("--reinstalled", "--accept-new"):
        lab.sparklab("node", "enroll", node, *options)
        lab.sparklab("node", "run", node, "--", "true")
    node.run("rm /etc/ssh/sshd_config.d/image.conf")
    node.restart("sshd")


def test_the_administrators_account_may_go(lab):
    node = lab.nodes[0]
    node.run("userdel -f admin")
    assert "--ssh-user" in lab.sparklab("node", "assign", node, "ada", "--yes", expect=None).stdout
    lab.sparklab("node", "enroll", node, "--ssh-user", "sparklab", "--strict")
    assert lab.ada.can_log_in(node)
    lab.sparklab("node", "remove", node, "--force", "--yes", "--strict")
    assert not node.run("id sparklab || ls /etc/sudoers.d/sparklab*", check=False).ok
