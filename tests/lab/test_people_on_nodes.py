"""Users and the nodes' own accounts, what leavers leave behind, and what is said of both."""

import json

import pytest
from support import local_person, set_up
from support.health import samples
from support.terms import write_term


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab(nodes=2)
    lab.nodes[0].run("useradd -m -u 1502 cyd && useradd -m -u 1600 dee")
    lab.nodes[1].run("groupadd -g 1502 ann && useradd -m -u 1501 -g ann ann && chmod 750 ~ann"
                     " && su ann -c 'echo private >~/diary'")
    return set_up(lab)


def node_state(lab, node):
    return lab.sparklab("node", "show", node, "--json").json["state"]


def test_a_chosen_uid_brings_no_group_of_someone_else(lab):
    node = lab.nodes[1]
    cyd = local_person(lab, "cyd", "--uid", "1502")
    assert cyd.can_log_in(node) and "Permission denied" in cyd.ssh(node, "cat /home/ann/diary").stderr
    gid = lab.sparklab("user", "show", "cyd", "--json").json["gid"]
    assert "gid of cyd" in lab.sparklab("user", "add", "eli", "--uid", gid, expect=2).stderr

    eli = local_person(lab, "eli", "--uid", "1700")
    assert eli.ssh(node, "id -g").lines[-1] == "1700"
    node.run("echo finance:x:1700: >>/etc/group")
    lab.sparklab("apply")
    assert "1700" not in eli.ssh(node, "id -G").expect(0).lines[-1].split()
    assert eli.nfs(node).can_list(eli.home)


def test_a_user_who_is_not_active_is_shut_out_of_their_local_account(lab):
    node = lab.nodes[0]
    dee = local_person(lab, "dee", "--uid", "1600")
    for end, back in ("suspend", "resume"), ("remove", "add"):
        node.run("install -D -o dee -m 600 /dev/stdin ~dee/.ssh/authorized_keys", input=dee.key.public_path.read_text())
        dee.start_job(node)
        lab.sparklab("user", end, dee)
        assert not dee.can_log_in(node) and not dee.has_job(node)
        lab.sparklab("user", back, dee)
    assert dee.can_log_in(node)


def test_why_and_the_welcome_wait_for_a_key_or_a_password(lab):
    def welcomed():
        return {json.loads(line)["login"] for line in inbox.read_text().splitlines()} & {"fay", "gus"}

    inbox = lab.file("inbox", "")
    lab.sparklab("config", "set", "notify.command", f"cat >>{inbox}", "--no-apply")
    lab.sparklab("user", "add", "fay", "gus")
    assert "no SSH key or password" in lab.sparklab("why", "fay", "--node", "spark01", expect=3).stdout
    lab.sparklab("why", "fay", expect=3)
    assert welcomed() == set()

    lab.sparklab("user", "passwd", "fay", input="correct horse\n")
    lab.sparklab("why", "fay", "--node", "spark01")
    assert welcomed() == {"fay"}
    lab.sparklab("user", "set", "gus", "--ssh-key", lab.new_key("gus").public_path)
    lab.sparklab("why", "gus")
    assert welcomed() == {"fay", "gus"}
    lab.sparklab("config", "set", "notify.command", "", "--no-apply")


def test_a_spark_whose_owner_leaves_is_shared_again_and_keeps_their_scratch(lab):
    node = lab.nodes[0]
    lab.sparklab("group", "import", "thesis", lab.file("thesis", "hal\n"), "--no-apply")
    lab.sparklab("node", "assign", node, "hal", "--yes")
    node.write("/scratch/hal/model", "weights")
    lab.sparklab("user", "suspend", "hal")
    assert node_state(lab, node) == "closed"
    assert "spark01: none of its owners is active" in lab.sparklab("status").stdout

    lab.sparklab("group", "remove-member", "thesis", "hal")
    ida = local_person(lab, "ida")
    assert node_state(lab, node) == "ready" and ida.can_log_in(node)
    assert node.exists("/scratch/hal/model") and not ida.ssh(node, "cat /scratch/hal/model").ok
    lab.sparklab("node", "assign", node, ida, "--yes")
    assert not node.exists("/scratch/hal")
    lab.sparklab("node", "release", node, "--yes")


def test_a_student_who_drops_keeps_their_scratch_until_the_next_hand_over(lab):
    node = lab.nodes[0]
    lab.sparklab("pool", "add-node", "desks", node, "--no-apply")
    lab.sparklab("term", "onboard", write_term(lab, {"cs7": {"roster": ["lee"], "assign": "desks"}}), "--yes")
    node.write("/scratch/lee/model", "weights")
    lab.sparklab("group", "remove-member", "cs7", "lee")
    assert node_state(lab, node) == "ready" and node.exists("/scratch/lee/model")
    lab.sparklab("term", "onboard", write_term(lab, {"cs7": {"roster": ["max"], "assign": "desks"}}), "--yes")
    assert not node.exists("/scratch/lee")
    node.write("/scratch/max/model", "weights")
    lab.sparklab("term", "close", "fall", "--yes")
    assert not node.exists("/scratch/max/model")


def test_a_purge_reaches_the_scratch_of_a_node_that_is_off(lab):
    lab.sparklab("user", "add", "jo", "kim")
    for node in lab.nodes:
        node.run("echo private | tee /scratch/jo/notes /scratch/kim/notes")
    lab.sparklab("user", "remove", "jo", "kim")
    on, off = lab.nodes
    off.stop()
    try:
        lab.sparklab("user", "purge", "jo", "--yes")
        assert not on.exists("/scratch/jo")
        assert [row["state"] for row in lab.sparklab("node", "list", "--json").json] == ["ready", "unreachable"]
        assert lab.sparklab("status", "--json", expect=3).json["nodes"] == {"ready": 1, "unreachable": 1}
    finally:
        off.start()
    lab.sparklab("apply")
    assert not off.exists("/scratch/jo") and node_state(lab, off) == "ready"
    assert all(node.exists("/scratch/kim/notes") for node in lab.nodes)
    lab.sparklab("plan", "--check")


def test_a_node_with_an_unaccepted_admin_is_listed_as_closed(lab):
    node = lab.nodes[1]
    node.run("usermod -aG sudo ann")
    lab.sparklab("apply")
    assert "not been accepted" in lab.sparklab("node", "show", node, "--json").json["closed_because"]
    assert node_state(lab, node) == "closed"
    node.run("gpasswd -d ann sudo")
    lab.sparklab("apply")
    assert node_state(lab, node) == "ready"


def test_the_metrics_tell_when_nfs_has_stopped(lab):
    def up():
        found = samples(lab.sparklab("metrics").stdout)
        return found['host_up{host="nfs1",kind="server"}'], found['nfs_up{host="nfs1"}']

    assert up() == (1, 1)
    lab.server.stop("ganesha")
    assert up() == (1, 0)
