"""A lab that began with local identity moves to a directory."""

import pytest

from support import Person, add_node, add_server, enroll, local_person, states
from support.controller import Controller
from support.realm import set_together
from support.sssd import start_sssd, use_node_account


@pytest.fixture(scope="module")
def lab(make_module_lab):
    return make_module_lab(nodes=1, ldap=True)


def test_users_are_matched_and_their_files_follow_only_when_asked(lab):
    node, directory = lab.nodes[0], lab.directory
    lab.sparklab("init")
    set_together(lab, {
        "directory.uri": directory.uri, "directory.ca_file": directory.ca_file,
        "directory.bind_dn": directory.reader.dn,
        "directory.password_file": directory.reader.password_file,
    })
    add_server(lab)
    add_node(lab, node)
    enroll(lab, [node])
    ada, bob, eve, guest = people = [local_person(lab, login) for login in ("ada", "bob", "eve", "guest")]
    lab.sparklab("user", "passwd", "bob", input="local-secret\n")
    for person in people:
        person.nfs(node).write(f"{person.home}/notes", person.login)
    uids = {login: directory.add_person(login) for login in ("alovelace", "bob", "eve")}
    migrate = ["directory", "migrate", "--to", "ldap", "--match", "ada=alovelace", "--except", "eve"]

    asked = lab.sparklab(*migrate, expect=4).stderr
    assert "is alovelace (Alovelace" in asked and "guest stays a local user" in asked
    lab.sparklab(*migrate, "--reown", "--dry-run")
    assert lab.sparklab("config", "get", "directory.type").lines == ["local"]

    lab.sparklab(*migrate, "--yes")
    ada.login = "alovelace"
    assert ada.nfs(node).read(f"{ada.home}/notes") == "ada"
    assert not lab.ssh("bob", node, password="local-secret").ok
    conflicts = lab.sparklab("directory", "conflicts", "--json").json
    assert {row["user"]: row["kind"] for row in conflicts} == {"alovelace": "new-uid", "bob": "new-uid"}

    lab.sparklab(*migrate, "--reown", "--strict")
    lab.sparklab("sync")
    for before, text in (ada, "ada"), (bob, "bob"):
        after = Person(lab, before.login, uids[before.login], before.key)
        assert after.can_log_in(node) and after.nfs(node).read(f"{after.home}/notes") == text
        assert not before.nfs(node).can_list(before.home)
    use_node_account(lab)
    start_sssd(node, "bob")
    assert eve.can_log_in(node) and guest.can_log_in(node)
    assert set(states(lab).values()) == {"active"}
    lab.sparklab("user", "set", "eve", "--login", "eve-local")


def test_mail_addresses_can_match_and_two_users_never_become_one_person(lab):
    ctl = Controller.for_openldap(lab, type="local")
    uid = lab.directory.add_person("ghopper")
    for login in "grace", "twin":
        ctl("user", "add", login, "--email", "GHopper@lab.example")
    migrate = ["directory", "migrate", "--to", "ldap", "--by", "email", "--reown", "--yes"]
    assert "is the user grace already" in ctl(*migrate, expect=4).stderr
    assert sorted(ctl.users()) == ["grace", "twin"]

    ctl(*migrate, "--except", "twin")
    assert ctl.users()["ghopper"]["uid"] == uid


@pytest.mark.parametrize("options, words", [
    ([], "--to"), (["--to", "nis"], "nis"), (["--to", "ldap", "--match", "ada"], "LOGIN=DIRECTORY-LOGIN"),
    (["--to", "ldap", "--match", "nobody1=x"], "nobody1"), (["--to", "ldap", "--except", "nobody2"], "nobody2"),
])
def test_a_bad_request_is_named(sparklab, options, words):
    sparklab("init", "--state-dir", sparklab.folder / "state")
    assert words in sparklab("directory", "migrate", *options, expect=2).stderr
