"""The backend for the kernel's server against the real exportfs. No nfsd runs here, so the server stays pending."""

import pytest

from support import ROOT, add_node, add_server, enroll, local_person
from support.health import broken

OURS = "/etc/exports.d/sparklab.exports"
ODD = f"{ROOT}/CS (4800)"
STOPPED = "the NFS server is not running; the exports take effect when it starts"


def apply(lab):
    hosts = lab.sparklab("apply", "nfs1", "--json", expect=3).json["hosts"]
    return next(host for host in hosts if host["host"] == "nfs1")


def table(lab):
    return lab.server.read("/var/lib/nfs/etab")


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab(nodes=1)
    lab.server.run(["mkdir", "-p", ODD, "/var/lib/nfs", "/etc/nfs.conf.d"])
    lab.server.write("/var/lib/nfs/etab", "")
    lab.server.write("/etc/nfs.conf.d/site.conf", "[NFSD]\n threads = 600\n[other]\nthreads=700\n")
    lab.sparklab("init")
    add_node(lab, lab.nodes[0])
    enroll(lab, lab.nodes)
    add_server(lab, lab.server, "--backend", "knfsd", expect=3)
    local_person(lab, "ada", "--uid", 3_000_000_000, "--node", lab.nodes[0], "--no-apply")
    lab.sparklab("export", "add", "cs", "--path", ODD, "--no-apply")
    lab.sparklab("export", "grant", "cs", "--user", "ada", "--no-apply")
    lab.sparklab("apply", expect=3)
    return lab


def test_the_table_is_read_as_exportfs_writes_it(lab):
    assert "CS\\040(4800)" in table(lab) and "anonuid=-" in table(lab)
    host = apply(lab)
    assert (host["detail"], host["changes"]) == (STOPPED, [])
    assert "threads=600" in lab.server.read("/etc/nfs.conf.d/sparklab.conf")


def test_a_rule_that_was_added_by_hand_goes(lab):
    lab.server.run(["exportfs", "-o", "rw", f"198.19.1.77:{ROOT}/home"])
    assert "198.19.1.77 is not wanted" in str(apply(lab)["changes"])
    assert "198.19.1.77" not in table(lab)


def test_rules_that_it_takes_differently_are_rolled_back(lab):
    before, theirs = lab.server.read(OURS), "/etc/exports.d/aaa.exports"
    lab.sparklab("export", "add", "contested", "--no-apply")
    lab.sparklab("export", "grant", "contested", "--user", "ada", "--no-apply")
    rule = f"{ROOT}/share/contested {lab.nodes[0].storage_address}(rw,no_root_squash)"
    with broken(lab.server, f"echo '{rule}' >{theirs}", f"rm {theirs}"):
        assert "did not take the exports" in apply(lab)["detail"]
        assert lab.server.read(OURS) == before
    assert apply(lab)["detail"] == STOPPED


def test_without_a_record_it_goes_by_its_file(lab):
    lab.sparklab("export", "revoke", "cs", "--user", "ada", "--no-apply")
    lab.server.run("rm /var/lib/sparklab-host/rules")
    with broken(lab.server, "mount --bind /bin/false /usr/sbin/exportfs", "umount /usr/sbin/exportfs"):
        assert "old access could not be withdrawn" in apply(lab)["detail"]
        assert "/home/ada " in lab.server.read(OURS) and "4800" not in lab.server.read(OURS)
    assert apply(lab)["detail"] == STOPPED and "4800" not in table(lab)


def test_a_removed_server_has_no_rules(lab):
    lab.sparklab("server", "remove", lab.server, "--force", "--strict")
    assert table(lab) == "" and not lab.server.exists(OURS) and not lab.server.exists("/var/lib/sparklab-host/rules")
