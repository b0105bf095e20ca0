"""A home that should be locked, and is not, must not be exported to further nodes."""

import pytest

from support import ROOT, local_person, results, set_up, wait_until
from support.health import broken

HOMES = f"{ROOT}/home"


@pytest.fixture
def lab(make_lab):
    return set_up(make_lab(nodes=1))


def read_only_homes(lab):
    return broken(lab.server, f"mount --bind {HOMES} {HOMES} && mount -o remount,bind,ro {HOMES}", f"umount -l {HOMES}")


def suspend_and_add_node(lab, person, node):
    """Leaves both changes to the next apply."""
    lab.sparklab("pool", "remove-node", "default", node)
    lab.sparklab("pool", "add-node", "default", node, "--no-apply")
    lab.sparklab("user", "suspend", person, "--no-apply")


def test_new_rules_wait_for_the_lock(lab):
    node = lab.nodes[0]
    ada, bob = local_person(lab, "ada"), local_person(lab, "bob")
    adas_home, bobs_home = (person.nfs(node).resolve(person.home) for person in (ada, bob))
    suspend_and_add_node(lab, ada, node)
    with read_only_homes(lab):
        failed = lab.sparklab("apply", expect=3)
        assert not ada.nfs(node).can_list(adas_home)
        assert "a home may still be open" in failed.stdout

    lab.sparklab("apply")
    assert bob.nfs(node).can_list(bobs_home) and not ada.nfs(node).can_list(adas_home)
    assert set(results(lab.sparklab("apply", "--json")).values()) == {"unchanged"}


def test_a_withdrawal_does_not_wait_for_the_lock(lab):
    node = lab.nodes[0]
    ada = local_person(lab, "ada")
    home = ada.nfs(node).resolve(ada.home)
    assert ada.nfs(node).can_list(home)
    lab.sparklab("user", "suspend", ada, "--no-apply")
    with read_only_homes(lab):
        assert "cannot set the owner" in lab.sparklab("node", "quarantine", node, expect=3).stdout
        assert not ada.nfs(node).can_list(home)


def test_new_rules_wait_while_the_homes_are_away(lab):
    """Or the home would come back open, under rules that it was never open to."""
    server, node, array = lab.server, lab.nodes[0], f"{ROOT}/array"
    mount = f"mount --bind {ROOT}/disk {array}"
    server.run(f"mkdir -p {array} {ROOT}/disk && {mount}")
    lab.sparklab("adopt", "--homes", array, "--take")
    ada, bob = local_person(lab, "ada"), local_person(lab, "bob")
    adas_home, bobs_home = (person.nfs(node).resolve(person.home) for person in (ada, bob))
    suspend_and_add_node(lab, ada, node)

    with broken(server, f"umount -l {array}", mount):
        failed = lab.sparklab("apply", expect=3)
    server.restart("ganesha")
    assert not ada.nfs(node).can_list(adas_home)
    assert "a home may still be open" in failed.stdout

    lab.sparklab("apply")
    wait_until(lambda: bob.nfs(node).can_list(bobs_home))
    assert not ada.nfs(node).can_list(adas_home)
