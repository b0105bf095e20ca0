"""Exports and mounts follow a host to its new address, and never to another machine."""

import pytest

from support import FIRST_CONTACT, local_person
from support.first_steps import ROOT


@pytest.fixture(scope="module")
def lab(make_module_lab):
    """Hosts are known by name. spark01 and spark02 have one network; spark03 has a storage cable too."""
    lab = make_module_lab(nodes=3)
    for node in lab.nodes[:2]:
        node.run("ip address flush dev eth1")
    lab.names = {str(host): host.address for host in [lab.server, *lab.nodes]}
    publish(lab)
    lab.sparklab("init")
    lab.sparklab("server", "add", lab.server, "--address", lab.server, "--root", ROOT, "--security", "sys",
                 *FIRST_CONTACT)
    lab.sparklab("node", "add", "spark[01-03]")
    lab.sparklab("node", "enroll", "spark[01-03]", *FIRST_CONTACT)
    lab.ada = local_person(lab, "ada", "--node", "spark01", "--yes")
    lab.bob = local_person(lab, "bob")
    return lab


def publish(lab):
    lab.ctl.write("/etc/hosts", "".join(f"{address} {name}\n" for name, address in lab.names.items()))


def renumber(lab, host, address):
    host.run(f"ip address flush dev eth0 scope global && ip address add {address}/22 dev eth0")
    lab.names[str(host)] = address
    publish(lab)
    for other in lab.ctl, lab.server, *lab.nodes:
        other.run("ip neigh flush all")


def storage_address(lab, node):
    return lab.sparklab("node", "show", node, "--json").json["storage_address"]


def reads_adas_home(lab, node):
    return lab.ada.nfs(node).can_list(str(lab.ada.nfs("spark01").resolve(lab.ada.home)))


def test_a_new_lease_is_followed_and_the_old_address_loses_its_exports(lab):
    own = lab.nodes[0]
    renumber(lab, own, "198.18.1.77")
    assert "198.18.1.77" in lab.sparklab("apply").stderr
    assert reads_adas_home(lab, own)
    assert f"{own.address};" not in lab.server.read("/etc/ganesha/sparklab.conf")


def test_two_nodes_swap_leases_and_one_is_not_heard_at_first(lab):
    own, shared = lab.nodes[:2]
    first, second = lab.names["spark01"], lab.names["spark02"]
    own.stop("sshd")
    renumber(lab, own, second)
    renumber(lab, shared, first)
    lab.sparklab("apply", expect=(0, 1, 3))
    assert not reads_adas_home(lab, shared)

    own.start("sshd")
    lab.sparklab("apply")
    assert (storage_address(lab, own), storage_address(lab, shared)) == (second, first)
    assert reads_adas_home(lab, own) and not reads_adas_home(lab, shared)


def test_a_cable_that_is_out_is_named_and_wifi_does_not_take_over(lab):
    node, wifi = lab.nodes[0], "198.18.1.88"
    wired = storage_address(lab, node)

    def rename(old, new):
        node.run(f"ip link set {old} down && ip link set {old} name {new} && ip link set {new} up")

    rename("eth0", "wlan0")
    node.run("ip link property add dev wlan0 altname eth0")
    renumber(lab, node, wifi)
    for command in ["plan", "--check"], ["apply"], ["apply"], ["status"]:
        assert f"lost its storage address {wired}" in lab.sparklab(*command, expect=3).stdout
    assert storage_address(lab, node) == wired

    lab.sparklab("node", "set", node, "--storage-address", wifi, "--strict")
    node.run("ip link property del dev wlan0 altname eth0")
    rename("wlan0", "eth0")
    renumber(lab, node, wired)
    lab.sparklab("apply")
    assert storage_address(lab, node) == wired


def test_the_server_is_followed(lab):
    renumber(lab, lab.server, "198.18.0.99")
    lab.sparklab("apply")
    assert lab.ada.nfs("spark01").resolve(lab.ada.home).server == "198.18.0.99"


def test_the_storage_cable_is_followed_unless_a_user_has_root(lab):
    node = lab.nodes[2]

    def recable(address):
        node.run(f"ip address flush dev eth1 && ip address add {address}/24 dev eth1")
        lab.sparklab("apply", node, expect=(0, 3))
        return storage_address(lab, node)

    lab.sparklab("node", "set", node, "--storage-address", "198.19.1.50")
    assert storage_address(lab, node) == "198.19.1.50"
    recable("198.19.1.50")
    assert recable("198.19.1.51") == "198.19.1.51" and lab.bob.nfs(node).can_list(lab.bob.home)
    node.run("groupadd -f docker && useradd -G docker vendor")
    assert recable("198.19.1.53") == "198.19.1.51"
    node.run("userdel vendor")
    recable("198.19.1.51")
    lab.sparklab("node", "assign", node, "bob", "--sudo", "--yes")
    assert recable("198.19.1.52") == "198.19.1.51"
