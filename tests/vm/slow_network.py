"""A node that is cut off from the server, on purpose or by a power cut."""

import re

import pytest

from support import wait_until
from support.traces import passes_quick_check
from vmlab.steps import mount_options, person_with_note, reads_note, unmount_all


def test_a_quarantined_node_loses_everything_at_once(running_lab):
    lab = running_lab
    node, quique = lab.nodes[1], person_with_note(lab, "quique")
    quique.start_job(node)
    node.stop("ssh")
    try:
        lab.sparklab("node", "quarantine", node)
        as_quique = ["setpriv", "--reuid", quique.uid, "--regid", quique.uid, "--clear-groups"]
        assert not node.run([*as_quique, "touch", f"{quique.home}/late"], check=False).ok
        assert quique.has_job(node)
        node.start("ssh")
        lab.sparklab("apply", node)
        assert not quique.has_job(node) and not quique.can_log_in(node)
        by_hand = f"mount -o vers=4.2,proto=rdma,port=20049,retry=0 {lab.server.storage_address}:/srv/lab/home /mnt"
        assert re.search("No such file|access denied|not permitted", node.run(by_hand, check=False).stderr)
        lab.ssh("admin", node, check=True)
    finally:
        node.start("ssh")
        lab.sparklab("node", "resume", node, "--strict")
    assert reads_note(quique, node)


def test_a_mount_is_gone_although_umount_then_waits_for_the_server(running_lab):
    lab = running_lab
    node, uma = lab.nodes[0], person_with_note(lab, "uma")
    unmount_all(node)
    assert reads_note(uma, node)
    node.write("/usr/sbin/umount", '#!/bin/sh\n/usr/bin/umount "$@" && touch /run/umount-waited && exec sleep 600\n')
    node.run("chmod +x /usr/sbin/umount")
    try:
        lab.sparklab("node", "set", node, "--transport", "tcp", "--strict")
        assert node.exists("/run/umount-waited")
        assert reads_note(uma, node) and "proto=tcp" in mount_options(node, uma.home)
    finally:
        node.run("rm /usr/sbin/umount")
        lab.sparklab("node", "set", node, "--transport", "rdma", "--strict")


@pytest.mark.spoils_lab
def test_a_node_boots_without_the_server_and_mounts_when_it_is_back(running_lab):
    lab = running_lab
    node, store = lab.nodes[0], lab.server
    bo = person_with_note(lab, "bo")
    unmount_all(node)
    node.run("rm /etc/netplan/20-storage.yaml && ip address flush dev enp0s3")
    lab.sparklab("node", "set", node, "--storage-interface", "enp0s3", "--mtu", "1400",
                 "--storage-address", "198.19.1.77/24", "--strict")
    node.storage_addresses = ["198.19.1.77"]
    node.run(f"ping -c 1 -w 30 -I 198.19.1.77 {store.storage_address}")
    assert passes_quick_check(lab, node)
    node.run("ip link set enp0s3 mtu 1300")
    assert "MTU 1400" in lab.sparklab("apply", node, "--json").stdout

    for guest in lab.nodes:
        unmount_all(guest)
    store.run("sync")
    store.stop()
    node.reboot()
    assert lab.ssh("admin", node, "pwd; sudo id -u", check=True).lines == ["/home/admin", "0"]
    interface = node.run("ip address show enp0s3").stdout
    assert "mtu 1400" in interface and "198.19.1.77/24" in interface

    store.start()
    wait_until(lambda: reads_note(bo, node), timeout=400)
    assert "proto=rdma" in mount_options(node, bo.home)
    lab.sparklab("plan", "--check")
