"""A storage interface that sparklab sets. These hosts have no netplan, so a script stands in for it."""

import pytest

from support import local_person, set_up
from support.health import broken
from support.traces import passes_quick_check

FILE = "/etc/netplan/90-sparklab.yaml"
FIRST, SECOND = "198.19.1.77/24", "198.19.1.78/24"
NETPLAN = f'#!/bin/sh\ntest -s "$3{FILE}" && ! grep -r broken "$3/etc/netplan"\n'


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = set_up(make_module_lab(nodes=1))
    node = lab.nodes[0]
    lab.ada = local_person(lab, "ada")
    lab.port = node.run(f"ip -o address show to {node.storage_address}").stdout.split()[1]
    node.run(f"ip address flush dev {lab.port} && ip link set {lab.port} down")
    node.write("/usr/sbin/netplan", NETPLAN, 0o755)
    return lab


@pytest.fixture
def node(lab):
    return lab.nodes[0]


def set_interface(lab, port, address, expect=0):
    return lab.sparklab("node", "set", lab.nodes[0], "--storage-interface", port, "--storage-address", address,
                        "--mtu", "1400", "--strict", "--json", expect=expect).stdout


def addresses(lab):
    return [line.split()[3] for line in lab.nodes[0].run(f"ip -4 -o address show dev {lab.port}").lines]


def test_the_management_interface_is_never_set(lab, node):
    before = node.run("ip address show eth0").stdout
    assert "eth0 is its management interface" in set_interface(lab, "eth0", FIRST, expect=3)
    assert node.run("ip address show eth0").stdout == before and not node.exists(FILE)


def test_the_interface_is_set_and_kept_so(lab, node):
    set_interface(lab, lab.port, FIRST)
    assert addresses(lab) == [FIRST] and lab.ada.nfs(node).can_list(lab.ada.home)
    assert passes_quick_check(lab, node)
    node.run(f"ip link set {lab.port} mtu 1300")
    assert "MTU 1400" in lab.sparklab("apply", node, "--json").stdout


def test_an_interface_with_a_default_route_is_refused(lab, node):
    route = f"default dev {lab.port} metric 900"
    with broken(node, f"ip route add {route}", f"ip route del {route}"):
        assert "is its management interface" in lab.sparklab("apply", node, "--json", expect=3).stdout


def test_an_address_changes_only_once_netplan_takes_the_files(lab, node):
    with broken(node, "echo broken >/etc/netplan/site.yaml", "rm /etc/netplan/site.yaml"):
        assert "cannot use the new netplan file" in set_interface(lab, lab.port, SECOND, expect=3)
        assert addresses(lab) == [FIRST] and FIRST in node.read(FILE)
    lab.sparklab("apply")
    assert addresses(lab) == [SECOND] and SECOND in node.read(FILE)


def test_a_removed_node_lets_go_of_its_address(lab, node):
    lab.sparklab("node", "remove", node, "--yes", "--strict")
    assert addresses(lab) == [] and not node.exists(FILE)
    lab.sparklab("status")
