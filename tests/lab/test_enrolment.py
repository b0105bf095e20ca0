"""The first contact with a node. Each test takes a node that sparklab has not seen."""

import pytest

from support import add_node, add_server, enroll, local_person
from support.terminal import converse
from support.traces import inodes, ssh_logins

ADMINS_KEYS = "/home/admin/.ssh/authorized_keys"


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab(nodes=9)
    lab.sparklab("init")
    add_server(lab)
    return lab


@pytest.fixture(scope="module")
def ada(lab):
    return local_person(lab, "ada")


@pytest.fixture(scope="module")
def unused_nodes(lab):
    return list(lab.nodes)


@pytest.fixture
def node(lab, ada, unused_nodes):
    node = unused_nodes.pop(0)
    add_node(lab, node)
    return node


def state(lab, node):
    return lab.sparklab("node", "show", node, "--json").json["state"]


def assert_in_service(lab, node, person):
    assert person.can_log_in(node) and person.nfs(node).can_list(person.home)
    lab.sparklab("plan", "--check", node)


def fingerprints(node):
    listing = node.run("for key in /etc/ssh/ssh_host_*.pub; do ssh-keygen -lf $key; done")
    return [line.split()[1] for line in listing.lines]


def test_an_unknown_host_key_is_shown_and_needs_a_yes(lab, node, ada):
    command = ["node", "enroll", node, "--ssh-user", "admin"]
    assert f"answers SSH at {node.address}" in lab.sparklab(*command, "--ssh-port", "1", expect=1).stdout
    refusal = lab.sparklab(*command, expect=4).stderr
    assert "--accept-new" in refusal and any(key in refusal for key in fingerprints(node))
    converse(lab, command, [("Trust this key?", "no")], expect=4)
    assert ssh_logins(node) == 0 and state(lab, node) == "new"

    converse(lab, command, [("Trust this key?", "y")])
    assert_in_service(lab, node, ada)


def test_a_password_serves_for_the_login_and_for_sudo(lab, node, ada):
    password = lab.info["admin"]["password"]
    node.run(f"rm -r /etc/sudoers.d/admin {ADMINS_KEYS}")
    command = ["node", "enroll", node, "--ssh-user", "admin", "--accept-new"]
    assert "terminal" in lab.sparklab(*command, expect=1).stdout
    assert "try the password again" in converse(lab, command, [("Password of admin", "wrong")], expect=1).stderr
    assert state(lab, node) == "new"

    # The account's keys are read with its own rights, and not with root's.
    node.run(f"install -m 600 /etc/passwd /etc/private && ln -s /etc/private {ADMINS_KEYS}")
    node.write("/etc/sudoers.d/admin", "admin ALL=NOPASSWD: ALL\n", 0o440)
    converse(lab, command, [("Password of admin", password)], expect=1)
    assert node.run("ls /var/lib/sparklab-host/backup/*authorized_keys", check=False).status != 0
    node.run(f"rm /etc/private {ADMINS_KEYS} /etc/sudoers.d/admin")

    assert password not in converse(lab, command, [("Password of admin", password)]).stderr
    assert_in_service(lab, node, ada)
    for host in node, lab.ctl:
        search = f"grep -rlF {password} /etc /var/lib/sparklab* /var/log"
        assert host.run(search, check=False).status == 1


def test_sudo_alone_may_need_the_password(lab, node, ada):
    node.run("rm /etc/sudoers.d/admin")
    assert "sudo" in enroll(lab, [node], expect=1).stdout
    command = ["node", "enroll", node, "--ssh-user", "admin", "--accept-new"]
    password = [("for sudo", lab.info["admin"]["password"])]
    node.run("useradd sparklab")
    assert "has not made" in converse(lab, command, password, expect=1).stderr
    node.run("userdel sparklab && sed -i 's/^UID_MIN.*/UID_MIN 5000/; /^SYS_UID_MAX/d' /etc/login.defs")
    converse(lab, command, password)
    assert_in_service(lab, node, ada)
    assert int(node.run("id -u sparklab").stdout) < 1000
    assert not lab.ssh("admin", node, "sudo -n true").ok and "sparklab" not in node.read(ADMINS_KEYS)
    assert lab.sparklab("node", "run", node, "--no-sudo", "--json", "--", "id -un").json[0]["stdout"] == "sparklab\n"
    assert "sparklab" not in lab.sparklab("doctor", node, expect=None).stdout.replace("`sparklab ", "")

    # The password is needed again only to mend the way in.
    lab.sparklab(*command)
    node.run("rm /etc/sudoers.d/sparklab-account ~sparklab/.ssh/authorized_keys")
    converse(lab, command, password)
    assert_in_service(lab, node, ada)

    # As version 0.1.0 left it, for an account that the host is no longer enrolled with.
    node.run("useradd -m old && cp -r ~sparklab/.ssh ~old && chown -R old ~old")
    node.write("/etc/sudoers.d/sparklab-management", '"old" ALL=(root) NOPASSWD: ALL\n', 0o440)
    lab.sparklab("apply", node)
    assert not node.run("runuser -u old -- sudo -n true", check=False).ok
    assert node.read("/home/old/.ssh/authorized_keys") == ""
    lab.sparklab("apply", node)
    assert_in_service(lab, node, ada)


def test_identity_names_the_key_for_the_first_login(lab, node, ada):
    key = lab.new_key("setup")
    node.write(ADMINS_KEYS, key.public)
    before = inodes(node)
    assert "--identity" in enroll(lab, [node], expect=1).stdout
    assert inodes(node) == before

    enroll(lab, [node], "--identity", key.path)
    assert lab.ssh("admin", node, key=key).ok
    key.path.unlink()
    assert_in_service(lab, node, ada)


@pytest.mark.parametrize("pinned, added", [("ed25519", "ecdsa"), ("ecdsa", "ed25519")])
def test_a_host_may_offer_other_keys_beside_the_pinned_one(lab, node, pinned, added):
    node.run(f"mv /etc/ssh/ssh_host_{added}_key* /root")
    node.restart("sshd")
    enroll(lab, [node])
    assert pinned in lab.sparklab("node", "show", node, "--json").json["host_key"]

    node.run(f"mv /root/ssh_host_{added}_key* /etc/ssh")
    node.restart("sshd")
    assert added in lab.ctl.run(["ssh-keyscan", "-t", added, node.address]).stdout
    lab.sparklab("apply", node)


@pytest.mark.parametrize("group", ["sudo", "docker"])
def test_an_unknown_administrator_keeps_the_node_from_being_shared(lab, node, ada, group):
    node.run(f"groupadd -f {group} && useradd -G {group} vendor")
    warning = enroll(lab, [node]).stderr
    assert "vendor" in warning and "--accept-admins" in warning
    assert "vendor" in lab.sparklab("status", expect=(0, 3)).stdout
    home = f"{lab.server.storage_address}:/sparklab/home/ada"
    assert not ada.can_log_in(node) and not ada.nfs(node).can_list(home)

    lab.sparklab("node", "set", node, "--accept-admins")
    assert ada.nfs(node).can_list(home)
    assert_in_service(lab, node, ada)


def test_an_administrator_who_appears_later_closes_the_node(lab, node, ada):
    enroll(lab, [node])
    home = ada.nfs(node).resolve(ada.home)
    node.run("useradd -G sudo latecomer")
    assert "latecomer" in lab.sparklab("apply", node).stderr
    assert not ada.can_log_in(node) and not ada.nfs(node).can_list(home)

    node.run("gpasswd -d latecomer sudo")
    lab.sparklab("apply", node)
    assert_in_service(lab, node, ada)
