"""Someone whose login is already the first account on the Sparks. tests/vm/slow_two_sparks.py mounts as her."""

import re

import pytest

from support import ROOT, Person, add_export, add_node, add_server, local_person, states

MAPPING = "/var/lib/sparklab-host/principals/passwd"


@pytest.fixture(scope="module")
def lab(make_module_lab):
    """On both nodes, mona is the management account, olive and pat have sudo, and cyd has none."""
    lab = make_module_lab(nodes=2)
    lab.own_key = lab.new_key("own")
    lab.server.run("useradd -u 1100 -G sudo pat && sed -i /NFS_KRB5/,/}/d /etc/ganesha/ganesha.conf")
    for node, olive, pat in zip(lab.nodes, (1100, 1200), (1300, 1100)):
        node.run(f"useradd -m -u {olive} -G sudo olive; useradd -m -u {olive + 1} cyd; useradd -u {pat} -G sudo pat")
        node.write("/home/olive/.ssh/authorized_keys", lab.own_key.public)
        node.run("useradd -m -u 1050 mona && cp -r ~admin/.ssh ~mona && chown -R mona ~mona")
        node.write("/etc/sudoers.d/mona", "mona ALL=(ALL) NOPASSWD: ALL\n", 0o440)
    lab.sparklab("init")
    add_server(lab)
    for node in lab.nodes:
        add_node(lab, node)
    lab.sparklab("node", "enroll", "spark0[1-2]", "--ssh-user", "mona", "--accept-new", "--accept-admins")
    return lab


def keytabs(node):
    """The principal's start, by the uid that gets it."""
    listed = node.run("find /var/lib/sparklab-host/keys -name '*.keytab' -exec klist -k {} ';'").stdout
    return {int(uid): name for uid, name in re.findall(r"/(\d+)\.keytab\n.*\n.*\n +\d+ (\w+)\+", listed)}


def acts_as(lab, login):
    return {int(line.split(":")[2]) for line in lab.server.read(MAPPING).splitlines() if line.startswith(f"{login}+")}


def test_one_uid_everywhere_needs_no_realm(lab):
    stranger = lab.new_key("stranger")
    told = lab.sparklab("user", "add", "mona", "--ssh-key", stranger.public_path).stderr
    assert "keeps its login" in told and "/lab/home/mona" in told
    assert all(lab.nfs(node, 1050).can_write(f"/lab/home/mona/{node}") for node in lab.nodes)
    assert not lab.ssh("mona", lab.nodes[0], key=stranger).ok

    # Nor once it is an ordinary account.
    lab.sparklab("node", "enroll", lab.nodes[1], "--ssh-user", "admin")
    lab.nodes[1].run("rm /etc/sudoers.d/mona")
    lab.sparklab("apply")
    assert not lab.ssh("mona", lab.nodes[1], key=stranger).ok

    assert "never locked out" in lab.sparklab("user", "remove", "mona").stderr
    assert lab.ssh("mona", lab.nodes[0], "pwd; sudo id -u").lines == ["/home/mona", "0"]
    assert not lab.nfs(lab.nodes[0], 1050).can_list("/lab/home/mona")


def test_the_advice_for_uids_that_differ_works(lab):
    refusal = lab.sparklab("user", "add", "olive", expect=4).stderr
    assert "--uid" not in refusal and "olive" not in states(lab)
    switch, add = re.findall(r"`sparklab ((?:server|user) [^`]*)`", refusal)
    lab.sparklab(*switch.split(), "--yes")
    lab.sparklab(*add.split(), "--dry-run")

    told = lab.sparklab("user", "add", "olive", "--until", "+9d", "--strict").stderr
    assert "spark[01-02]" in told and "needs a key" not in told
    uid = int(lab.server.run(f"stat -c %u {ROOT}/home/olive").stdout)
    assert uid > 10000 and acts_as(lab, "olive") == {uid}
    add_export(lab, "notes", "--user", "olive")
    for node, own in zip(lab.nodes, (1100, 1200)):
        assert keytabs(node) == {0: "root", own: "olive"}
        olive = Person(lab, "olive", own, lab.own_key)
        shown = olive.ssh(node, "test -O $SCRATCH && pwd && id && cat /etc/sparklab-node/ends/$(id -u)").expect(0)
        assert shown.lines[0] == "/home/olive" and "(sudo)" in shown.stdout and "(lab-notes-ro)" in shown.stdout
        lab.sparklab("why", "olive", "--node", node, "--export", "notes")
    assert "has uid" not in lab.sparklab("doctor", expect=None).stdout
    assert "left off" not in lab.sparklab("status", expect=None).stdout


def test_she_has_her_uid_on_the_server_though_it_is_anothers_on_a_node(lab):
    lab.sparklab("user", "add", "pat", "--strict")
    assert acts_as(lab, "pat") == {1100} and lab.server.run(f"stat -c %U {ROOT}/home/pat").lines == ["pat"]
    assert keytabs(lab.nodes[0]) == {0: "root", 1100: "olive", 1300: "pat"}


def test_whoever_has_her_uid_on_a_node_closes_it_once_an_export_believes_uids(lab):
    def unaccepted():
        return lab.sparklab("node", "show", lab.nodes[1], "--json").json["unaccepted_accounts"]

    lab.nodes[1].run("usermod -u 1400 pat && useradd -u 1100 carl")
    lab.sparklab("node", "enroll", lab.nodes[1])
    lab.sparklab("node", "set", lab.nodes[1], "--accept-admins")
    assert unaccepted() == []
    lab.sparklab("export", "set", "notes", "--security", "sys", "--yes")
    assert unaccepted() == ["carl"]
    lab.sparklab("export", "set", "notes", "--security", "server", "--yes")


def test_a_suspension_takes_her_files_and_leaves_her_machines(lab):
    node = lab.nodes[0]
    olive = Person(lab, "olive", 1100, lab.own_key)
    olive.start_job(node)
    assert "keeps that local account" in lab.sparklab("user", "suspend", "olive").stderr
    assert acts_as(lab, "olive") == set() and 1100 not in keytabs(node)
    assert olive.can_log_in(node) and olive.has_job(node)


def test_an_ordinary_account_is_a_users_only_on_the_administrators_word(lab):
    node = lab.nodes[1]
    assert "user add cyd --same-person" in lab.sparklab("user", "add", "cyd", expect=4).stderr
    roster = lab.file("roster", "cyd\n")
    assert "left off" in lab.sparklab("group", "import", "class", roster, expect=None).stderr
    assert "cyd" not in keytabs(node).values()

    cyd = local_person(lab, "cyd", "--same-person")
    cyd.uid = 1201
    assert cyd.can_log_in(node) and keytabs(node)[1201] == "cyd"

    # Whoever gets the login there later is someone else.
    lab.nodes[0].run("usermod -u 1777 cyd")
    assert "left off" in lab.sparklab("apply").stderr
    assert "cyd" not in keytabs(lab.nodes[0]).values()

    lab.sparklab("user", "suspend", "cyd")
    node.write("/home/cyd/.ssh/authorized_keys", cyd.key.public)
    assert not cyd.can_log_in(node)


def test_without_the_realm_she_is_left_off_again(lab):
    lab.sparklab("server", "set", lab.server, "--security", "sys", "--yes")
    assert "the user pat (uid 1100) is left off" in lab.sparklab("status", expect=None).stdout
    assert "pat" not in lab.nodes[0].run("getent group lab-users").stdout
    lab.sparklab("audit", "verify")
