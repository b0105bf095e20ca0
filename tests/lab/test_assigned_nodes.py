"""A node that is given to one person or a team, and how it changes hands."""

import pytest

from support import ROOT, add_export, add_node, add_server, enroll, local_person, results, set_up
from support.traces import ssh_logins

SHARED, OWN, SECOND = "spark01", "spark02", "spark03"


@pytest.fixture(scope="module")
def module_lab(make_module_lab):
    return set_up(make_module_lab(nodes=3))


@pytest.fixture(scope="module")
def people(module_lab):
    return [local_person(module_lab, login) for login in ("ada", "bob", "cy")]


@pytest.fixture
def lab(module_lab, people):
    yield module_lab
    module_lab.sparklab("node", "release", f"{OWN},{SECOND}", "--yes")


def shared_home(person):
    """The home's place under the export of all homes."""
    return person.nfs(SHARED).resolve(person.home)


def test_an_assigned_node_sees_its_owners_home_and_no_other(lab, people):
    ada, bob, _ = people
    lab.sparklab("node", "assign", OWN, ada)
    lab.sparklab("node", "assign", SECOND, bob)
    assert ada.can_log_in(OWN) and not bob.can_log_in(OWN)
    others = [shared_home(bob), bob.nfs(SECOND).resolve(bob.home)]
    assert bob.nfs(SHARED).can_list(others[0]) and bob.nfs(SECOND).can_list(others[1])

    for uid in ada.uid, bob.uid, 0:
        client = lab.nfs(OWN, uid)
        client.write(f"{ada.home}/by-{uid}", "text")
        owner = lab.server.run(["stat", "-c", "%u", f"{ada.stored_home}/by-{uid}"])
        assert owner.lines == [str(ada.uid)]
        assert not any(client.can_list(location) for location in others)


def test_an_owner_has_no_sudo_unless_it_is_given(lab, people):
    lab.sparklab("node", "assign", OWN, people[0])
    assert people[0].ssh(OWN, "sudo -n true").status == 1


def test_a_readers_node_cannot_write_and_a_writers_can(lab, people):
    reader, writer, _ = people
    lab.sparklab("node", "assign", OWN, reader)
    lab.sparklab("node", "assign", SECOND, writer)
    # On the shared node the two would meet.
    lab.sparklab("pool", "remove-node", "default", SHARED)
    export = add_export(lab, "results", "--user", reader)
    lab.sparklab("export", "grant", "results", "--user", writer, "--rw")

    writer.nfs(SECOND).write(f"{export}/table", "42")
    assert reader.nfs(OWN).read(f"{export}/table") == "42"
    for uid in reader.uid, writer.uid, 0:
        assert not lab.nfs(OWN, uid).can_write(f"{export}/forged")
    assert not lab.server.exists(f"{ROOT}/share/results/forged")
    lab.sparklab("export", "remove", "results")
    lab.sparklab("pool", "add-node", "default", SHARED)


def test_a_teams_node_has_the_homes_of_its_owners_alone(lab, people):
    ada, bob, outsider = people
    assert "root there" in lab.sparklab("node", "assign", OWN, ada, bob).stderr
    for owner, mate in (ada, bob), (bob, ada):
        assert owner.can_log_in(OWN)
        assert owner.nfs(OWN).can_write(f"{owner.home}/teamwork")
        assert not mate.nfs(OWN).can_list(owner.home)
    assert not outsider.can_log_in(OWN)
    assert not outsider.nfs(OWN).can_list(shared_home(outsider))


def test_releasing_returns_the_node_to_its_pool(lab, people):
    ada, bob, _ = people
    bob.start_job(OWN)
    lab.sparklab("node", "assign", OWN, ada, "--yes")
    assert not bob.has_job(OWN)
    lab.sparklab("node", "release", OWN)
    for person in ada, bob:
        assert person.can_log_in(OWN) and person.nfs(OWN).can_list(person.home)
    assert not bob.nfs(OWN).can_list(ada.home)


def test_a_hand_over_leaves_the_old_users_no_files_and_no_services_at_boot(lab, people):
    ada, bob, _ = people
    node, linger = lab.host(OWN), "/var/lib/systemd/linger"
    ada.ssh(OWN, "touch /tmp/adas /dev/shm/adas").expect(0)
    bob.ssh(OWN, "touch /tmp/bobs /dev/shm/bobs && mkdir /var/tmp/bobs && ln -s /etc /tmp/bobs-link").expect(0)
    bob.ssh(OWN, "touch '/tmp/roots ' '/var/tmp/ '").expect(0)
    node.run(f"mkdir -p {linger} && touch {linger}/{{ada,admin,bob}} /tmp/roots")
    lab.sparklab("node", "assign", OWN, ada)
    left = node.run(f"find /tmp /var/tmp /dev/shm {linger} -mindepth 1").lines
    assert sorted(left) == ["/dev/shm/adas", "/tmp/adas", "/tmp/roots", f"{linger}/ada", f"{linger}/admin"]
    assert node.exists("/etc/passwd")


def test_a_new_owners_home_waits_until_the_node_confirms_that_it_is_clear(lab, people):
    old, new, _ = people
    node = lab.host(OWN)
    lab.sparklab("node", "assign", OWN, old)
    lab.sparklab("node", "assign", SECOND, new)
    old_home, new_home = old.nfs(OWN).resolve(old.home), new.nfs(SECOND).resolve(new.home)
    old.start_job(OWN)
    old.ssh(OWN, f"touch /scratch/{old}/checkpoint").expect(0)
    node.run(f"mkdir /scratch/site && mount -t tmpfs -o uid={old.uid} site /scratch/site && touch /scratch/site/kept")
    assert old.nfs(OWN).can_list(old_home)

    node.stop("sshd")
    try:
        assert lab.sparklab("node", "assign", OWN, new, "--json", "--yes").json["pending"] == [OWN]
        lab.sparklab("apply", expect=3)
        assert old.has_job(OWN)
        for person in old, new:
            assert not person.nfs(OWN).can_list(old_home)
            assert not person.nfs(OWN).can_list(new_home)
    finally:
        node.start("sshd")

    lab.sparklab("apply")
    assert not old.has_job(OWN) and not node.exists(f"/scratch/{old}/checkpoint")
    node.run("rm /scratch/site/kept && umount /scratch/site && rmdir /scratch/site")
    assert not old.can_log_in(OWN) and not old.nfs(OWN).can_list(old_home)
    assert new.can_log_in(OWN) and new.nfs(OWN).can_list(new.home)


def test_adding_a_user_with_a_node_contacts_only_that_node_and_the_server(make_lab):
    lab = set_up(make_lab(nodes=3), pools=["desks", "desks", "teaching"])
    lab.sparklab("group", "add", "cs101", "--pool", "teaching")
    lab.sparklab("user", "add", "student", "--group", "cs101")
    key = lab.new_key("ada")
    hosts = [lab.server, *lab.nodes]
    before = list(map(ssh_logins, hosts))
    options = ["--node", "spark01", "--ssh-key", key.public_path, "--json"]
    added = lab.sparklab("user", "add", "ada", *options)
    assert results(added) == {"nfs1": "changed", "spark01": "changed"}
    assert [ssh_logins(host) - logins for host, logins in zip(hosts, before)] == [1, 1, 0, 0]
    uid = int(lab.ssh("ada", "spark01", "id -u", key=key, check=True).stdout)
    assert lab.nfs("spark01", uid).can_list("/lab/home/ada")


def test_a_node_where_an_owner_had_root_serves_nobody_else_until_it_is_reinstalled(make_lab):
    lab = make_lab(nodes=2)
    node, fresh = lab.nodes
    lab.sparklab("init")
    add_server(lab)
    add_node(lab, node)
    enroll(lab, [node])
    ada, bob = local_person(lab, "ada"), local_person(lab, "bob")
    bobs_home = bob.nfs(node).resolve(bob.home)
    lab.sparklab("node", "assign", node, ada, "--sudo")
    assert ada.ssh(node, "sudo -n id -u").lines == ["0"]
    assert "--reinstalled" in lab.sparklab("node", "assign", node, bob, expect=4).stderr

    lab.sparklab("node", "release", node)
    assert lab.sparklab("node", "show", node, "--json").json["state"] == "needs-reimage"
    lab.sparklab("node", "assign", node, bob, expect=4)
    assert "not been reinstalled" in enroll(lab, [node], "--reinstalled", expect=1).stdout
    assert not ada.can_log_in(node) and not bob.can_log_in(node)
    assert not bob.nfs(node).can_list(bobs_home)

    # A host that sparklab has never seen takes the node's place.
    node.stop()
    addresses = ["--address", fresh.address, "--storage-address", fresh.storage_address]
    lab.sparklab("node", "set", node, *addresses, "--no-apply")
    enroll(lab, [node], "--reinstalled")
    lab.sparklab("node", "assign", node, bob, "--strict")
    assert bob.can_log_in(fresh) and bob.nfs(fresh).can_list(bob.home)
    assert not ada.can_log_in(fresh)


def test_an_owner_gets_root_only_once_nothing_of_the_last_users_can_be_read(make_lab):
    lab = set_up(make_lab(nodes=1))
    node = lab.nodes[0]
    ada, bob = local_person(lab, "ada"), local_person(lab, "bob")
    bob.ssh(node, "echo secret >/scratch/bob/diary").expect(0)
    # The lab's disks cannot discard.
    node.write("/usr/local/fstrim", "#!/bin/sh\ntest -e /run/disk-works\n", 0o755)
    node.run("mount --bind /usr/local/fstrim $(command -v fstrim)")
    lab.sparklab("node", "assign", node, ada, "--sudo", "--yes", "--strict", expect=3)
    assert not ada.ssh(node, "sudo -n true").ok

    node.run("touch /run/disk-works")
    lab.sparklab("apply")
    assert ada.ssh(node, "sudo -n ls /scratch").expect(0).lines == ["ada"]
