"""A removed host is pending until it is cleaned, or given up."""

import pytest

from support import add_node, enroll, journal, local_person, results, set_up
from support.health import broken


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = set_up(make_module_lab(nodes=2))
    lab.ada = local_person(lab, "ada")
    return lab


def pending(lab):
    answer = lab.sparklab("status", "--json", expect=(0, 3))
    names = [host["host"] for host in answer.json["pending"]]
    assert answer.status == (3 if names else 0)
    return names


def remove_unreachable(lab, host, *options, expect=0):
    host.stop("sshd")
    try:
        lab.sparklab("server" if host in lab.servers else "node", "remove", host, "--yes", *options, expect=expect)
        assert host.name in lab.sparklab("apply", expect=3).stderr
    finally:
        host.start("sshd")
    assert pending(lab) == [host.name]


def bring_back(lab, node):
    add_node(lab, node)
    enroll(lab, [node])
    assert pending(lab) == [] and lab.ada.nfs(node).can_list(lab.ada.home)


def test_an_apply_cleans_nodes_that_were_off_or_not_contacted(lab):
    off, skipped = lab.nodes
    remove_unreachable(lab, off)
    lab.sparklab("node", "remove", skipped, "--yes", "--no-apply")
    assert pending(lab) == ["nfs1", off.name, skipped.name]
    assert lab.ada.can_log_in(off) and lab.ada.can_log_in(skipped)
    lab.sparklab("apply")
    assert pending(lab) == []
    for node in lab.nodes:
        assert not lab.ada.can_log_in(node)
        bring_back(lab, node)


def test_a_cleaning_that_fails_halfway_can_be_repeated(lab):
    node, file = lab.nodes[0], "/etc/sparklab-node/auto.home"
    with broken(node, f"mount --bind {file} {file}", f"umount {file}"):
        lab.sparklab("node", "remove", node, "--yes", "--strict", expect=3)
        assert not node.run("getent passwd ada", check=False).ok
    lab.sparklab("apply")
    assert not node.exists(file)
    bring_back(lab, node)


def test_a_machine_that_is_back_is_not_cleaned(lab):
    node = lab.nodes[0]
    remove_unreachable(lab, node)
    lab.sparklab("node", "add", "renamed", "--address", node.address, "--no-apply")
    lab.sparklab("node", "enroll", "renamed", "--ssh-user", "admin", "--accept-new")
    lab.sparklab("apply")
    assert lab.ada.can_log_in(node) and lab.ada.nfs(node).can_list(lab.ada.home)
    lab.sparklab("node", "remove", "renamed", "--yes", "--strict")
    bring_back(lab, node)


def test_another_machine_under_the_name_and_address_is_neither_cleaned_nor_forgotten(lab):
    """It has the same host key, as units from one factory image do."""
    node = lab.nodes[1]
    assert "remove spark02` first" in lab.sparklab("node", "forget", node, expect=2).stderr
    remove_unreachable(lab, node)
    node.run("echo another >/var/lib/sparklab-host/machine")
    assert "another machine answers" in lab.sparklab("apply", expect=3).stdout
    add_node(lab, node)
    enroll(lab, [node])
    outcome = results(lab.sparklab("apply", "--json", expect=3))
    assert (outcome["spark02"], outcome["spark02 (removed)"]) == ("unchanged", "failed")
    assert lab.ada.can_log_in(node)

    lab.sparklab("node", "forget", node, "--strict")
    assert "node.forget" in [entry["action"] for entry in journal(lab)]
    assert pending(lab) == [] and lab.ada.can_log_in(node) and lab.ada.nfs(node).can_list(lab.ada.home)


def test_a_removed_server_is_pending_while_it_still_exports(lab):
    client = lab.ada.nfs(lab.nodes[0])
    home = client.resolve(lab.ada.home)
    remove_unreachable(lab, lab.server, "--force", expect=3)
    assert client.can_list(home)
    forgetting = lab.sparklab("server", "forget", lab.server, "--dry-run", "--json").json
    assert [change["action"] for change in forgetting["changes"]] == ["server.forget"]
    lab.sparklab("apply")
    assert pending(lab) == [] and not client.can_list(home)


def test_one_apply_cleans_many_nodes_that_were_removed_one_by_one(make_lab):
    lab = set_up(make_lab(nodes=5))
    for node in lab.nodes:
        lab.sparklab("node", "remove", node, "--yes", "--no-apply")
    lab.sparklab("apply")
    assert pending(lab) == []
    assert not any(node.exists("/etc/sparklab-node/auto.home") for node in lab.nodes)
