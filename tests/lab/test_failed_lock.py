"""A home that should be locked, and is not, must not be exported to further nodes."""

import pytest

from support import ROOT, add_export, at_step, local_person, results, set_up, wait_until
from support.access import HOMES
from support.faults import check_records, stop_guard
from support.health import broken

ARRAY = f"{ROOT}/array"
MOUNT = f"mount --bind {ROOT}/disk {ARRAY}"


@pytest.fixture
def lab(make_lab):
    lab = set_up(make_lab(nodes=1))
    yield lab
    check_records(lab)


def read_only_homes(lab):
    return broken(lab.server, f"mount --bind {HOMES} {HOMES} && mount -o remount,bind,ro {HOMES}", f"umount -l {HOMES}")


def adopt_array(lab):
    lab.server.run(f"mkdir -p {ARRAY} {ROOT}/disk && {MOUNT}")
    lab.sparklab("adopt", "--homes", ARRAY, "--take")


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
    local_person(lab, "bob")  # or no homes would be exported
    home = ada.nfs(node).resolve(ada.home)
    assert ada.nfs(node).can_list(home)
    lab.sparklab("user", "suspend", ada, "--no-apply")
    with read_only_homes(lab):
        assert "cannot set the owner" in lab.sparklab("node", "quarantine", node, expect=3).stdout
        assert not ada.nfs(node).can_list(home)


def test_new_rules_wait_while_the_homes_are_away(lab):
    """Or the home would come back open, under rules that it was never open to."""
    server, node = lab.server, lab.nodes[0]
    adopt_array(lab)
    ada, bob = local_person(lab, "ada"), local_person(lab, "bob")
    adas_home, bobs_home = (person.nfs(node).resolve(person.home) for person in (ada, bob))
    suspend_and_add_node(lab, ada, node)

    with broken(server, f"umount -l {ARRAY}", MOUNT):
        failed = lab.sparklab("apply", expect=3)
    server.restart("ganesha")
    assert not ada.nfs(node).can_list(adas_home)
    assert "a home may still be open" in failed.stdout

    lab.sparklab("apply")
    wait_until(lambda: bob.nfs(node).can_list(bobs_home))
    assert not ada.nfs(node).can_list(adas_home)


def test_one_apply_is_enough_once_the_filesystem_is_back(lab):
    """Ganesha has read the rules of the withdrawal while none of their folders was there."""
    server, node = lab.server, lab.nodes[0]
    adopt_array(lab)
    ada, bob = local_person(lab, "ada"), local_person(lab, "bob")
    for name in "old", "new":
        add_export(lab, name, "--user", bob)
    lab.sparklab("export", "revoke", "new", "--user", bob)
    lab.sparklab("user", "suspend", ada)
    lab.sparklab("export", "revoke", "old", "--user", bob, "--no-apply")
    lab.sparklab("export", "grant", "new", "--user", bob, "--no-apply")
    with broken(server, f"umount -l {ARRAY} && mv {ARRAY} {ROOT}/away", f"mv {ROOT}/away {ARRAY} && {MOUNT}"):
        server.restart("ganesha")
        assert "a home may still be open" in lab.sparklab("apply", expect=3).stdout
    lab.sparklab("apply")
    wait_until(lambda: bob.nfs(node).can_list("/lab/share/new"))


def open_home_and_change_records(lab, leaver, newcomer):
    stop_guard(lab.server)
    lab.server.run(f"chgrp lab-cs-ro {leaver.stored_home} && chmod 750 {leaver.stored_home}")
    lab.sparklab("user", "suspend", leaver, "--no-apply")
    lab.sparklab("export", "grant", "cs", "--user", newcomer, "--no-apply")


def test_nobody_joins_a_group_while_the_lock_fails(lab):
    node = lab.nodes[0]
    ada, bob, cy = (local_person(lab, login) for login in ("ada", "bob", "cy"))
    share = add_export(lab, "cs", "--user", cy)
    home = ada.nfs(node).resolve(ada.home)
    open_home_and_change_records(lab, ada, bob)
    lab.sparklab("user", "add", "dee", "--no-apply")
    lab.sparklab("export", "grant", "cs", "--user", "dee", "--no-apply")
    with read_only_homes(lab):
        lab.sparklab("apply", expect=3)
        assert not bob.nfs(node).can_list(home) and cy.nfs(node).can_list(share)
        assert "lab-cs-ro" not in lab.server.run("id -Gn dee").stdout

    lab.sparklab("apply")
    assert bob.nfs(node).can_list(share) and not bob.nfs(node).can_list(home)


def test_nobody_joins_a_group_before_the_lock(lab):
    """Its owner may have opened the home to that group."""
    ada, bob = local_person(lab, "ada"), local_person(lab, "bob")
    add_export(lab, "cs", "--user", ada)
    open_home_and_change_records(lab, ada, bob)
    at_step.prepare(lab.server)
    look = f"setpriv --reuid {bob.uid} --regid {bob.uid} --init-groups ls {ada.stored_home}; echo $? >>/run/tries"
    with at_step.at_step(lab.server, "folder_set", look):
        lab.sparklab("apply")
    assert set(lab.server.read("/run/tries").split()) == {"2"}


def test_a_home_behind_a_link_counts_as_open(lab):
    node = lab.nodes[0]
    ada = local_person(lab, "ada")
    local_person(lab, "bob")  # or no homes would be exported
    home = ada.nfs(node).resolve(ada.home)
    suspend_and_add_node(lab, ada, node)
    lab.server.run(f"cd {HOMES} && mv ada moved && ln -s moved ada")
    assert "a home may still be open" in lab.sparklab("apply", expect=3).stdout
    lab.server.run(f"cd {HOMES} && rm ada && mv moved ada")
    assert not ada.nfs(node).can_list(home)
    lab.sparklab("apply")
