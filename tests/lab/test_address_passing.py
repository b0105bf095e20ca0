"""A storage address that passes to another node gets no export until the first has let go of it."""

import pytest

from support import FIRST_CONTACT, enroll, journal, local_person, results, set_up
from support.health import broken

PREFIX = "/24"


@pytest.fixture(scope="module")
def lab(make_module_lab):
    """spark01 is shared, spark02 is ada's, and spark03 is not in the lab yet."""
    lab = make_module_lab(nodes=3)
    lab.spare = lab.nodes.pop()
    set_up(lab)
    lab.ada, lab.bob = local_person(lab, "ada", "--node", "spark02", "--yes"), local_person(lab, "bob")
    lab.ada.nfs("spark02").write(f"{lab.ada.home}/diary", "private")
    lab.diary = lab.ada.nfs("spark02").resolve(f"{lab.ada.home}/diary")
    return lab


def move(node, old, new):
    """As the site would, by hand."""
    port = node.run(f"ip -o address show to {old}").stdout.split()[1]
    node.run(f"ip address del {old}{PREFIX} dev {port} && ip address add {new}{PREFIX} dev {port}")
    return port


def forget_neighbours(lab):
    lab.server.run("ip neigh flush all")


def set_addresses(lab, addresses, *options, expect=0):
    return lab.sparklab("node", "set", ",".join(map(str, addresses)), "--storage-address",
                        ",".join(addresses.values()), "--json", *options, expect=expect)


def status(lab, expect):
    return lab.sparklab("status", expect=expect).stdout


def test_a_swap_waits_for_both_nodes_and_evicts_nobody(lab):
    shared, own = lab.nodes
    first, second = shared.storage_address, own.storage_address
    lab.ada.start_job(own)
    lab.bob.start_job(shared)
    set_addresses(lab, {shared: second, own: first}, "--strict", expect=3)
    assert not lab.bob.nfs(shared).can_read(lab.diary)
    assert not lab.ada.nfs(own).can_list(f"{lab.server.storage_address}:/sparklab/home")
    assert f"it still has {first}" in status(lab, 3)

    move(shared, first, second)
    move(own, second, first)
    forget_neighbours(lab)
    with broken(shared, f"mkdir -p /etc/netplan && echo 'addresses: [{first}/24]' >/etc/netplan/site.yaml",
                "rm /etc/netplan/site.yaml"):
        lab.sparklab("apply", expect=3)
        assert lab.bob.nfs(shared).can_list(lab.bob.home) and not lab.ada.nfs(own).can_read(lab.diary)
    lab.sparklab("apply")
    assert lab.ada.nfs(own).can_read(lab.diary) and not lab.bob.nfs(shared).can_read(lab.diary)

    move(shared, second, first)
    move(own, first, second)
    forget_neighbours(lab)
    set_addresses(lab, {shared: first, own: second}, "--strict")
    assert lab.ada.nfs(own).can_read(lab.diary) and not lab.bob.nfs(shared).can_read(lab.diary)
    assert lab.ada.has_job(own) and lab.bob.has_job(shared)


def test_a_fresh_address_is_served_at_once(lab):
    own, fresh = lab.nodes[1], "198.19.1.77"
    entries = len(journal(lab))
    move(own, own.storage_address, fresh)
    set_addresses(lab, {own: fresh}, "--strict")
    assert lab.ada.nfs(own).can_read(lab.diary)
    assert [entry["action"] for entry in journal(lab)[entries:]] == ["node.storage-address"]
    move(own, fresh, own.storage_address)
    set_addresses(lab, {own: own.storage_address}, "--strict")


def test_an_address_waits_for_a_node_that_cannot_be_asked(lab):
    shared, own = lab.nodes
    with broken(shared, "ip link set eth0 down", "ip link set eth0 up"):
        set_addresses(lab, {shared: "198.19.1.78"}, "--no-apply")
        set_addresses(lab, {own: shared.storage_address})
        assert not lab.bob.nfs(shared).can_read(lab.diary)
        assert f"since spark01 may still have its storage address {shared.storage_address}" in status(lab, 3)
    lab.ctl.run("ip neigh flush all")
    set_addresses(lab, {node: node.storage_address for node in lab.nodes}, "--strict")
    assert lab.ada.nfs(own).can_read(lab.diary)


def test_a_unit_that_still_answers_is_not_replaced_from_another_address(lab):
    own = lab.nodes[1]
    replace = "node", "replace", own, "--address", lab.spare.address, *FIRST_CONTACT
    assert "still answers" in lab.sparklab(*replace, "--yes", expect=4).stderr
    own.stop("sshd")
    try:
        assert "gone for good" in lab.sparklab(*replace, expect=4).stderr
    finally:
        own.start("sshd")
    assert lab.sparklab("node", "show", own, "--json").json["address"] == own.address


def test_the_address_of_a_removed_node_waits_until_that_is_said_to_be_gone(lab):
    """The new node is given no address, so sparklab chooses the one that it finds there."""
    old, new = lab.nodes[0], lab.spare
    cy = local_person(lab, "cy")
    lab.sparklab("node", "remove", old, "--yes", "--strict")
    port = move(new, new.storage_address, old.storage_address)
    new.run(f"ip link set {port} down")
    lab.sparklab("node", "add", new, "--address", new.address)
    enroll(lab, [new])
    lab.sparklab("node", "assign", new, cy, "--yes")
    assert lab.sparklab("node", "show", new, "--json").json["storage_address"] == old.storage_address
    home = cy.nfs(new).resolve(cy.home)
    assert not lab.bob.nfs(old).can_list(home)
    lab.sparklab("apply", expect=3)
    assert "node forget spark01" in status(lab, 3)

    old.stop()
    new.run(f"ip link set {port} up")
    forget_neighbours(lab)
    assert results(lab.sparklab("node", "forget", old, "--json", "--strict")) == {"nfs1": "changed"}
    assert cy.nfs(new).can_list(home)
    lab.sparklab("status")
    lab.sparklab("audit", "verify")
