"""The way from a node to the server, and what happens when it changes."""

import pytest

from support import wait_until
from vmlab.steps import host_detail, mount_options, person_with_note, reads_note, unmount_all


@pytest.fixture(scope="module")
def lab(running_lab):
    return running_lab


@pytest.fixture(scope="module")
def nico(lab):
    return person_with_note(lab, "nico")


def test_missing_rdma_is_reported_and_tcp_is_only_by_choice(lab, nico):
    node = lab.nodes[1]
    unmount_all(node)
    node.run("rdma link delete rxe0")
    try:
        detail = host_detail(lab.sparklab("apply", node, "--json", expect=3), node)["detail"]
        assert "RDMA is asked for, but enp0s3 has no RDMA device" in detail
        assert "proto=tcp" not in node.read("/etc/sparklab-node/auto.home")

        lab.sparklab("node", "set", node, "--transport", "tcp", "--strict")
        assert reads_note(nico, node) and "proto=tcp" in mount_options(node, nico.home)
    finally:
        node.run("rdma link add rxe0 type rxe netdev enp0s3")
        lab.sparklab("node", "set", node, "--transport", "rdma", "--strict")
    assert reads_note(nico, node) and "proto=rdma" in mount_options(node, nico.home)


def test_a_mount_that_its_map_has_left_behind_is_drift(lab, nico):
    node, store = lab.nodes[0], lab.server
    nico.start_job(node)
    store.run("ip address add 198.19.1.242/24 dev enp0s3")
    try:
        result = lab.sparklab("server", "set", store, "--target", "198.19.1.242/24", "--strict", "--json", expect=3)
        assert f"{nico.home} is still mounted from {store.storage_address}" in host_detail(result, node)["detail"]
        lab.sparklab("plan", node, "--check", expect=3)

        node.run(["pkill", "-KILL", "-U", nico.uid], check=False)
        wait_until(lambda: not nico.has_job(node))
        wait_until(lambda: lab.sparklab("apply", node, expect=(0, 3)).ok)
        assert reads_note(nico, node) and "addr=198.19.1.242" in mount_options(node, nico.home)
    finally:
        lab.sparklab("server", "set", store, "--target", f"{store.storage_address}/24", "--strict")
        store.run("ip address del 198.19.1.242/24 dev enp0s3")


def test_the_management_interface_is_never_set(lab):
    node = lab.nodes[0]
    before = node.run("ip address show enp0s2").stdout
    result = lab.sparklab("node", "set", node, "--storage-interface", "enp0s2", "--mtu", "9000",
                          "--storage-address", f"{node.storage_address}/24", "--json")
    assert "management interface" in host_detail(result, node)["detail"]
    assert node.run("ip address show enp0s2").stdout == before
    lab.sparklab("node", "set", node, "--storage-interface", "none", "--strict")
