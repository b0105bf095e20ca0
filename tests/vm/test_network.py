"""The way from a node to the server, and what happens when it changes or breaks."""

import re

import pytest

from support import wait_until
from vmlab.steps import add_people, host_detail, mount_options, unmount_all


@pytest.fixture(scope="module")
def lab(running_lab):
    return running_lab


@pytest.fixture(scope="module")
def nico(lab):
    person, = add_people(lab, "nico")
    person.ssh(lab.nodes[0], "echo kept >note").expect(0)
    return person


def reads_home(person, node):
    return person.ssh(node, f"cat {person.home}/note").lines == ["kept"]


def test_missing_rdma_is_reported_and_tcp_is_only_by_choice(lab, nico):
    node = lab.nodes[1]
    unmount_all(node)
    node.run("rdma link delete rxe0")
    try:
        detail = host_detail(lab.sparklab("apply", node, "--json", expect=3), node)["detail"]
        assert "RDMA is asked for, but enp0s3 has no RDMA device" in detail
        assert "proto=tcp" not in node.read("/etc/sparklab-node/auto.home")

        lab.sparklab("node", "set", node, "--transport", "tcp", "--strict")
        assert reads_home(nico, node) and "proto=tcp" in mount_options(node, nico.home)
    finally:
        node.run("rdma link add rxe0 type rxe netdev enp0s3")
        lab.sparklab("node", "set", node, "--transport", "rdma", "--strict")
    assert reads_home(nico, node) and "proto=rdma" in mount_options(node, nico.home)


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
        lab.sparklab("apply", node)
        assert reads_home(nico, node) and "addr=198.19.1.242" in mount_options(node, nico.home)
    finally:
        lab.sparklab("server", "set", store, "--target", f"{store.storage_address}/24", "--strict")
        store.run("ip address del 198.19.1.242/24 dev enp0s3")


def test_a_quarantined_node_loses_everything_at_once(lab, nico):
    node = lab.nodes[1]
    nico.start_job(node)
    node.stop("ssh")
    try:
        lab.sparklab("node", "quarantine", node)
        as_nico = ["setpriv", "--reuid", nico.uid, "--regid", nico.uid, "--clear-groups"]
        assert not node.run([*as_nico, "touch", f"{nico.home}/late"], check=False).ok
        assert nico.has_job(node)
        node.start("ssh")
        lab.sparklab("apply", node)
        assert not nico.has_job(node) and not nico.can_log_in(node)
        by_hand = f"mount -o vers=4.2,proto=rdma,port=20049,retry=0 {lab.server.storage_address}:/srv/lab/home /mnt"
        assert re.search("No such file|access denied|not permitted", node.run(by_hand, check=False).stderr)
        lab.ssh("admin", node, check=True)
    finally:
        node.start("ssh")
        lab.sparklab("node", "resume", node, "--strict")
    assert reads_home(nico, node)


def test_the_management_interface_is_never_set(lab):
    node = lab.nodes[0]
    before = node.run("ip address show enp0s2").stdout
    result = lab.sparklab("node", "set", node, "--storage-interface", "enp0s2", "--mtu", "9000",
                          "--storage-address", f"{node.storage_address}/24", "--json")
    assert "management interface" in host_detail(result, node)["detail"]
    assert node.run("ip address show enp0s2").stdout == before
    lab.sparklab("node", "set", node, "--storage-interface", "none", "--strict")


@pytest.mark.spoils_lab
def test_a_node_boots_without_the_server_and_mounts_when_it_is_back(lab):
    node, store = lab.nodes[0], lab.server
    bo, = add_people(lab, "bo")
    bo.ssh(node, "echo kept >note").expect(0)
    unmount_all(node)
    node.run("rm /etc/netplan/20-storage.yaml && ip address flush dev enp0s3")
    lab.sparklab("node", "set", node, "--storage-interface", "enp0s3", "--mtu", "1400",
                 "--storage-address", "198.19.1.77/24", "--strict")
    node.storage_addresses = ["198.19.1.77"]
    node.run(f"ping -c 1 -w 30 -I 198.19.1.77 {store.storage_address}")

    for guest in lab.nodes:
        unmount_all(guest)
    store.run("sync")
    store.stop()
    node.reboot()
    assert lab.ssh("admin", node, "pwd; sudo id -u", check=True).lines == ["/home/admin", "0"]
    interface = node.run("ip address show enp0s3").stdout
    assert "mtu 1400" in interface and "198.19.1.77/24" in interface

    store.start()
    wait_until(lambda: reads_home(bo, node), timeout=400)
    assert "proto=rdma" in mount_options(node, bo.home)
    lab.sparklab("plan", "--check")
