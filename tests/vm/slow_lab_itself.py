"""What the other tests take for granted about the guests. Nothing here runs sparklab."""

import time

import pytest

from support import wait_until


@pytest.fixture(scope="module")
def lab(stock_vm_lab):
    yield stock_vm_lab
    stock_vm_lab.reset()


def test_the_administrator_reaches_distinct_hosts_with_the_right_time(lab):
    guests = [lab.server, *lab.nodes]
    for guest in guests:
        answer = lab.ssh("admin", guest, "id -u; sudo id -u; hostname -f", check=True)
        assert answer.lines == ["1000", "0", f"{guest}.lab.example"]
        before = time.time()
        assert before - 30 < int(guest.run(["date", "+%s"]).stdout) < time.time() + 30
    for path in "/etc/machine-id", "/etc/ssh/ssh_host_ed25519_key":
        assert len({guest.read(path) for guest in guests}) == len(guests)


def test_spark02_lacks_a_package_for_enrolment_to_install(lab):
    assert [node.exists("/var/lib/extrausers") for node in lab.nodes] == [True, False]


def test_a_command_dies_at_its_deadline(lab):
    node = lab.nodes[0]
    with pytest.raises(AssertionError, match="still running on spark01"):
        node.run("sleep 1001 & sleep 1001", timeout=1)
    wait_until(lambda: node.run(["pgrep", "-f", "sleep 1001"], check=False).status == 1)


def test_the_storage_network_carries_jumbo_frames(lab):
    node = lab.nodes[1]
    for guest in lab.server, node:
        guest.run("ip link set enp0s3 mtu 9000")
    node.run(f"ping -M do -s 8972 -c 1 -w 30 {lab.server.storage_address}")


def test_a_project_quota_holds_over_rdma_through_autofs(lab):
    store, node = lab.server, lab.nodes[0]
    store.run(f"""set -e
        install -d -m 777 /srv/lab/data
        xfs_quota -x -c 'project -s -p /srv/lab/data 7' -c 'limit -p bhard=2m 7' /srv/lab
        echo 'rdma 20049' >/proc/fs/nfsd/portlist
        exportfs -o rw,no_subtree_check {node.storage_address}:/srv/lab/data""")
    node.write("/etc/auto.master.d/lab.autofs", "/lab /etc/auto.lab\n")
    node.write("/etc/auto.lab", "data -fstype=nfs,vers=4.2,proto=rdma,port=20049,hard "
                                f"{store.storage_address}:/srv/lab/data\n")
    node.restart("autofs")

    node.run("echo hello >/lab/data/small")
    assert store.read("/srv/lab/data/small") == "hello\n"
    options = node.run("findmnt -n -t nfs4 -o OPTIONS").stdout.strip().split(",")
    assert {"vers=4.2", "proto=rdma"} <= set(options)
    overrun = node.run("dd if=/dev/zero of=/lab/data/big bs=1M count=3 conv=fsync", check=False)
    assert "No space left on device" in overrun.stderr


def test_reset_revives_a_guest_in_its_stock_state(lab):
    node = lab.nodes[1]
    node.run("touch /etc/changed && sync")
    node.stop()
    assert not lab.server.run(["ping", "-c", "1", "-w", "1", node.address], check=False).ok
    lab.reset(node)
    assert not node.exists("/etc/changed")
    lab.ssh("admin", node, check=True)
