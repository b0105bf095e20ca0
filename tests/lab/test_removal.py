"""Removing a host puts its own files back, and keeps everyone's data."""

import pytest

from support import ROOT, add_export, add_node, enroll, local_person, set_up
from support.traces import contents

OWN_FILES = ["/etc", "/home/admin/.ssh", "/var/lib/extrausers"]


@pytest.fixture
def lab(make_lab):
    return make_lab(nodes=2)


def test_a_removed_node_is_as_it_was_and_can_join_again(lab):
    node, other = lab.nodes
    before = contents(node, *OWN_FILES)
    ada = local_person(set_up(lab), "ada")
    notes = ada.nfs(node).resolve(f"{ada.home}/notes")
    ada.nfs(node).write(notes, "kept")
    ada.ssh(node, "echo kept >/scratch/ada/checkpoint").expect(0)
    assert contents(node, *OWN_FILES) != before

    lab.sparklab("node", "remove", node, "--strict")
    assert contents(node, *OWN_FILES) == before
    assert lab.ssh("admin", node, "sudo -n true").ok
    assert not ada.can_log_in(node) and not ada.nfs(node).can_read(notes)
    assert node.read("/scratch/ada/checkpoint") == "kept\n"
    assert ada.can_log_in(other) and ada.nfs(other).read(notes) == "kept"

    add_node(lab, node)
    enroll(lab, [node])
    assert ada.can_log_in(node) and ada.nfs(node).read(notes) == "kept"


def test_a_node_that_is_down_loses_its_exports_at_once_and_its_files_later(lab):
    node = lab.nodes[0]
    before = contents(node, *OWN_FILES)
    ada = local_person(set_up(lab), "ada")
    home = ada.nfs(node).resolve(ada.home)
    node.stop("sshd")
    assert "remove it again" in lab.sparklab("node", "remove", node).stdout
    assert not ada.nfs(node).can_list(home)

    node.start("sshd")
    lab.sparklab("node", "remove", node, "--strict")
    assert contents(node, *OWN_FILES) == before


def test_a_removed_server_is_as_it_was_and_keeps_all_data(lab):
    server, node = lab.server, lab.nodes[0]
    before = contents(server, *OWN_FILES)
    ada = local_person(set_up(lab), "ada")
    client = ada.nfs(node)
    locations = [client.resolve(ada.home), client.resolve(add_export(lab, "corpus", "--user", ada))]
    client.write(f"{ada.home}/notes", "kept")
    data = contents(server, ROOT)
    assert "--force" in lab.sparklab("server", "remove", server, expect=4).stderr
    assert all(client.can_list(location) for location in locations)

    lab.sparklab("server", "remove", server, "--force")
    assert contents(server, *OWN_FILES) == before
    assert contents(server, ROOT) == data
    assert not any(client.can_list(location) for location in locations)
    assert client.resolve(ada.home) is None
    server.restart("ganesha")
