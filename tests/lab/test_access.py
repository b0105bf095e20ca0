"""A directory group becomes homes, logins and exports for its members, and for nobody else."""

from types import SimpleNamespace

import pytest

from support import add_export, directory_person, set_up

TEACHING, OTHER_SUBNET, UNUSED, RESEARCH = "spark01", "spark02", "spark03", "spark04"


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab(nodes=4, subnets=2, ldap=True)
    return set_up(lab, pools=["teaching", "teaching", "unused", "research"])


@pytest.fixture(scope="module", autouse=True)
def people(lab):
    """Two classes share the teaching pool. Only cs101 is granted the dataset."""
    names = {"ada": None, "bob": None, "rita": None, "eve": None}
    names |= {"jnunez": "José Núñez", "obrien": "Pat O'Brien"}
    everyone = {login: directory_person(lab, login, name=name) for login, name in names.items()}
    for group, logins, kind, pool in [
        ("cs101", ["ada", "jnunez", "obrien"], "posixGroup", "teaching"),
        ("cs102", ["bob"], "groupOfNames", "teaching"),
        ("vision", ["rita"], "groupOfNames", "research"),
    ]:
        dn = lab.directory.add_group(group, logins, kind)
        lab.sparklab("group", "add", group, "--ldap", dn, "--pool", pool)
    lab.sparklab("sync")
    add_export(lab, "imagenet", "--group", "cs101")
    return SimpleNamespace(**everyone)


@pytest.fixture(scope="module")
def dataset(people):
    return people.ada.nfs(TEACHING).resolve("/lab/share/imagenet")


@pytest.fixture(scope="module")
def home(people):
    """Where ada's home is on the server, so that nodes without a map for it can ask too."""
    return people.ada.nfs(TEACHING).resolve(people.ada.home)


def test_a_member_gets_a_private_home(lab, people):
    ada = people.ada
    assert lab.server.run(["stat", "-c", "%a %u", ada.stored_home]).lines == [f"700 {ada.uid}"]
    assert not lab.server.exists(people.eve.stored_home)


@pytest.mark.parametrize("node", [TEACHING, OTHER_SUBNET])
def test_a_member_logs_in_and_uses_the_home_and_the_dataset(lab, people, node):
    ada = people.ada
    assert ada.can_log_in(node)
    ada.nfs(node).write(f"{ada.home}/{node}", "my work")
    assert ada.nfs(node).read(f"{ada.home}/{node}") == "my work"
    assert lab.server.read(f"{ada.stored_home}/{node}") == "my work"
    assert ada.nfs(node).read("/lab/share/imagenet/data") == "imagenet"


def test_each_node_mounts_from_the_target_on_its_subnet(lab, people):
    ada = people.ada
    used = [ada.nfs(node).resolve(ada.home).server for node in (TEACHING, OTHER_SUBNET)]
    assert used == lab.server.storage_addresses


def test_scratch_is_private(people):
    assert people.ada.ssh(TEACHING, "touch /scratch/ada/notes").ok
    assert "Permission denied" in people.bob.ssh(TEACHING, "ls /scratch/ada").stderr


def test_only_the_groups_of_a_pool_log_in(people):
    assert not people.eve.can_log_in(TEACHING)
    assert not people.rita.can_log_in(TEACHING)
    assert people.rita.can_log_in(RESEARCH)
    assert not people.ada.can_log_in(RESEARCH)
    assert not people.ada.can_log_in(UNUSED)


def test_an_account_that_the_node_learns_elsewhere_cannot_log_in(lab):
    node, key = lab.host(UNUSED), lab.new_key("later")
    node.run("useradd -m later")
    node.write("/home/later/.ssh/authorized_keys", key.public)
    assert lab.ssh("later", node, key=key).status == 255
    assert "denied for user later by PAM" in node.read("/var/log/sshd.log")


def test_a_node_whose_pool_nobody_uses_mounts_nothing(lab, people, home, dataset):
    for uid in people.ada.uid, 0:
        assert not lab.nfs(UNUSED, uid).can_list(home)
        assert not lab.nfs(UNUSED, uid).can_list(dataset)


def test_the_controller_cannot_read_what_it_exports(lab, people, home, dataset):
    for location in home, dataset:
        for address in lab.server.address, lab.server.storage_address:
            assert not people.ada.nfs("ctl").can_list(f"{address}:{location.path}")
    for path in people.ada.stored_home, "/srv/lab/share/imagenet":
        url = f"nfs://{lab.server.address}{path}?version=3&uid={people.ada.uid}"
        listing = lab.ctl.run(["nfs-ls", url], check=False)
        assert ".bashrc" not in listing.stdout and "data" not in listing.stdout.split()
        assert "ERR_ACCES" in listing.stdout + listing.stderr


def test_the_dataset_is_not_exported_to_a_pool_without_the_grant(lab, people, dataset):
    assert people.rita.nfs(RESEARCH).can_list(people.rita.home)
    on_its_subnet = f"{lab.server.storage_addresses[1]}:{dataset.path}"
    assert people.ada.nfs(OTHER_SUBNET).can_list(on_its_subnet)
    assert not people.ada.nfs(RESEARCH).can_list(on_its_subnet)


def test_a_user_of_the_same_node_needs_the_grant(lab, people, dataset):
    bob = people.bob
    assert bob.can_log_in(TEACHING) and bob.nfs(TEACHING).can_list(bob.home)
    assert not bob.nfs(TEACHING).can_list(dataset)
    assert not bob.nfs(TEACHING).can_read(f"{dataset}/data")


def test_neither_a_neighbour_nor_root_on_the_node_enters_a_home(lab, people, home):
    for uid in people.bob.uid, 0:
        assert not lab.nfs(TEACHING, uid).can_list(home)
        assert not lab.nfs(TEACHING, uid).can_read(f"{home}/.profile")


def test_a_read_only_grant_refuses_a_write(lab, people, dataset):
    assert not people.ada.nfs(TEACHING).can_write(f"{dataset}/new")
    assert not lab.server.exists("/srv/lab/share/imagenet/new")


def test_a_client_on_an_unprivileged_port_is_refused(lab, people, home, dataset):
    for location in home, dataset:
        assert lab.nfs(TEACHING, people.ada.uid).can_list(location)
        assert not lab.nfs(TEACHING, people.ada.uid, privileged_port=False).can_list(location)


def test_names_arrive_whole(lab):
    entries = lab.host(TEACHING).run("getent passwd jnunez obrien").lines
    assert [entry.split(":")[4] for entry in entries] == ["José Núñez", "Pat O'Brien"]


def test_why_agrees_with_what_the_hosts_do(lab):
    allowed = lab.sparklab("why", "ada", "--node", TEACHING, "--export", "imagenet")
    assert "cs101" in allowed.stdout and "teaching" in allowed.stdout
    lab.sparklab("why", "ada", "--node", UNUSED, expect=3)
    lab.sparklab("why", "bob", "--node", TEACHING, "--export", "imagenet", expect=3)
