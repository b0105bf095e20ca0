"""What OpenLDAP does not show is unknown: the records keep it, and the command says so."""

import contextlib

import pytest

from support import wait_until
from support.controller import Controller
from support.terms import write_term


@pytest.fixture(scope="module")
def lab(make_module_lab):
    return make_module_lab(nodes=0, servers=0, ldap=True)


@pytest.fixture
def ldap(lab):
    return lab.directory


@pytest.fixture
def ctl(lab):
    return Controller.for_openldap(lab)


@contextlib.contextmanager
def hidden(ldap, what):
    [database] = ldap.search("(olcSuffix=*)", "olcAccess", base=ldap.DATABASE)
    usual = [rule.split("}", 1)[1] for rule in database["olcAccess"]]
    ldap.configure(olcAccess=[f'to {what} by dn.exact="{ldap.reader.dn}" none by * break', *usual])
    try:
        yield
    finally:
        ldap.configure(olcAccess=usual)


def people(ldap, prefix, count):
    logins = [f"{prefix}{number}" for number in range(count)]
    ldap.add_people(logins)
    return logins


def states(ctl):
    return {login: user["state"] for login, user in ctl.users().items()}


def import_roster(ctl, rows, header="login", expect=0):
    __tracebackhide__ = True
    return ctl("group", "import", "class", "-", input="\n".join([header, *rows]), expect=expect)


def test_a_hidden_part_of_a_group_removes_nobody(lab, ldap, ctl):
    logins = people(ldap, "part", 8)
    section = ldap.add_group("section", logins[:1], kind="groupOfNames")
    dn = ldap.add_group("course", [section, *logins[1:]], kind="groupOfNames")
    term = write_term(lab, {"course": {"ldap": dn}})
    ctl("term", "onboard", term)
    for attributes in "", "attrs=member", "attrs=objectClass,member", "attrs=cn,member":
        with hidden(ldap, f'dn.exact="{section}" {attributes}'):
            limit = ["--max-removals", "100%"] if attributes == "attrs=member" else []
            for command in ["sync", *limit], ["term", "onboard", term]:
                message = ctl(*command, expect=3).stderr
                assert section in message and "(part0)" in message
            assert section in ctl.test(expect=3)
        assert ctl.members("course") == logins

    ldap.remove_member("section", "part0")
    ctl("sync")
    assert ctl.members("course") == logins[1:]


def test_deleted_members_that_stay_listed_hold_nobody_back(ldap, ctl):
    logins = people(ldap, "dangle", 8)
    named = [ldap.add(f"cn=Kim {n},{ldap.people}", objectClass=["account", "posixAccount"], uid=f"kim{n}",
                      uidNumber=40000 + n, gidNumber=40000, homeDirectory="/") for n in (1, 2)]
    inner = ldap.add_group("gone", logins[:1], kind="groupOfNames")
    ctl.follow("dangling", ldap.add_group("dangling", [*logins[1:], *named, inner], kind="groupOfNames"))
    ldap.delete("dangle1")
    ldap.delete(named[0])
    ctl("sync")
    ldap.remove_member("dangling", "dangle2")
    ctl("sync")
    assert ctl.members("dangling") == ["dangle0", *logins[3:], "kim2"]

    # A deleted group cannot be told from a hidden one, so the administrator says so, once.
    ldap.delete("gone")
    assert "--max-removals 1" in ctl("sync", expect=3).stderr
    ctl("sync", "--max-removals", "1")
    assert "dangle0" not in ctl.members("dangling")
    ctl("sync")


def test_placeholders_hold_nobody_back(ldap, ctl):
    logins = people(ldap, "held", 4)
    placeholders = ["cn=dummy", f"cn=admin,{ldap.base}", f"cn=placeholder,ou=groups,{ldap.base}"]
    ctl.follow("padded", ldap.add_group("padded", [*placeholders, *logins], kind="groupOfNames"))
    ldap.remove_member("padded", "held0")
    ctl("sync")
    ctl.test()
    assert ctl.members("padded") == logins[1:]

    assert "held1 held2 held3 would be shut out" in ctl("group", "set", "padded", "--no-ldap", expect=4).stderr
    assert ctl.members("padded") == logins[1:]
    ctl("group", "set", "padded", "--no-ldap", "--yes")
    assert ctl.members("padded") == []


def test_a_refused_question_holds_back_no_disabled_account(lab, ldap, ctl):
    logins = people(ldap, "asked", 2)
    courses = {"class": {"roster": logins}}
    ctl("term", "onboard", write_term(lab, courses))
    ldap.lock("asked0")
    assert "would be shut out" in ctl("term", "onboard", write_term(lab, courses, end="2021-01-01"), expect=4).stderr
    assert states(ctl) == {"asked0": "suspended", "asked1": "active"}
    assert ctl("term", "list", "--json").json[0]["state"] == "running"
    ctl("audit", "verify")


def test_a_hidden_lock_enables_and_admits_nobody(ldap, ctl):
    locked, active, newcomer = people(ldap, "lock", 3)
    ldap.lock(locked)
    ctl.follow("locks", ldap.add_group("locks", [locked, active]))
    ldap.add_member("locks", newcomer)
    with hidden(ldap, "attrs=pwdAccountLockedTime"):
        assert "(lock0 lock1 lock2)" in ctl("sync", expect=3).stderr
        assert "pwdAccountLockedTime" in ctl.test(expect=3)
    assert states(ctl) == {locked: "suspended", active: "active"}
    with hidden(ldap, f'dn.exact="{ldap.dn(locked)}" attrs=pwdAccountLockedTime'):
        assert "(lock0)" in ctl("sync", expect=3).stderr
    assert states(ctl) == {locked: "suspended", active: "active", newcomer: "active"}


def test_a_hidden_suspension_admits_nobody(ldap, ctl):
    ldap.add("cn=state,cn=schema,cn=config", objectClass="olcSchemaConfig", cn="state", olcAttributeTypes=(
        "( 1.3.6.1.4.1.99999.3 NAME 'suspended' EQUALITY booleanMatch SYNTAX 1.3.6.1.4.1.1466.115.121.1.7 )"))
    ctl.follow("paused", ldap.add_group("paused", people(ldap, "going", 1)))
    ldap.add_person("paused", suspended="TRUE")
    ldap.add_member("paused", "paused")
    with hidden(ldap, "attrs=suspended"):
        assert "suspended" in ctl("sync", expect=3).stderr
    assert states(ctl) == {"going0": "active"}


def test_a_key_is_not_taken_without_its_options(lab, ldap, ctl):
    key = lab.new_key("wrapped").public
    ldap.add_person("wrapped", key=f'from="198.18.0.1",restrict\n{key}')
    assert "passed over an SSH key" in ctl("user", "add", "wrapped", expect=(0, 3)).stderr
    assert ctl("user", "show", "wrapped", "--json").json["ssh_keys"] == []


def test_hidden_attributes_keep_what_is_on_record(lab, ldap, ctl):
    ldap.add_person("byhand", key=lab.new_key("byhand"))
    ldap.add_person("primary", gidNumber=7100)
    ldap.add_people(["listed", "unhidden"])
    ctl("user", "add", "byhand")
    ctl.follow("kept", ldap.add_group("kept", ["listed", "unhidden"], gidNumber=7100))
    before = ctl.users(), ctl("user", "show", "byhand", "--json").json
    for login, attribute in [("byhand", "sshPublicKey"), ("byhand", "mail"), ("byhand", "entryUUID"),
                             ("listed", "entryUUID"), ("listed", "uid"), ("primary", "gidNumber")]:
        with hidden(ldap, f'dn.exact="{ldap.dn(login)}" attrs={attribute}'):
            assert f"({login})" in ctl("sync", expect=3).stderr
        assert (ctl.users(), ctl("user", "show", "byhand", "--json").json) == before

    ldap.modify("byhand", sshPublicKey=None)
    ctl("sync")
    assert ctl("user", "show", "byhand", "--json").json["ssh_keys"] == []


def test_members_behind_a_referral_stay(ldap, ctl):
    logins = people(ldap, "near", 6)
    ctl.follow("moving", ldap.add_group("moving", logins, kind="groupOfNames"))
    far = ldap.add(f"ou=far,{ldap.base}", objectClass=["referral", "extensibleObject"], ref="ldap://127.0.0.1:1/ou=far")
    try:
        ldap.delete("near0")
        ldap.add_member("moving", f"uid=near0,{far}")
        ldap.remove_member("moving", "near0", "near1")
        assert "(near0)" in ctl("sync", expect=3).stderr
    finally:
        ldap.tool("ldapdelete", "-M", far)
    assert ctl.members("moving") == ["near0", *logins[2:]]


def test_the_order_of_several_logins_renames_nobody(ldap, ctl):
    dn = ldap.add(f"cn=Z Roe,{ldap.people}", objectClass=["account", "posixAccount"], uid=["zroe", "zed"],
                  uidNumber=41000, gidNumber=41000, homeDirectory="/")
    ctl.follow("aliases", ldap.add_group("aliases", [dn], kind="groupOfNames"))
    ldap.modify(dn, uid=["zed", "zroe"])
    for command in ["sync"], ["user", "add", "zed"]:
        assert "zroe=zed" in ctl(*command, expect=3).stderr
    assert list(ctl.users()) == ["zroe"]
    ldap.modify(dn, uid="zed")
    ctl("sync")
    assert list(ctl.users()) == ["zed"]


def test_a_row_that_the_directory_cannot_answer_keeps_its_member(ldap, ctl):
    logins = people(ldap, "row", 6)
    import_roster(ctl, logins)
    ldap.rename("row0", "row0new")
    ctl("sync")
    ldap.modify("row1", uidNumber=0)
    assert "(row0new row1)" in import_roster(ctl, logins[:5], expect=3).stderr
    ldap.modify("row1", uidNumber=ldap.uids["row1"])
    addresses = [f"{login}@lab.example" for login in logins[:4]]
    assert "(row4)" in import_roster(ctl, [*addresses, "alias@lab.example"], "email", expect=3).stderr
    assert ctl.members("class") == ["row0new", *logins[1:5]]


@pytest.mark.parametrize("command", ["sync", "import", "onboard"])
def test_the_removal_limit_holds_back_no_disabled_account(lab, ldap, ctl, command):
    logins = people(ldap, command, 4)
    moved, locked, _, stayer = logins
    ctl.set(base=ldap.people)
    ctl("group", "add", "class", *(["--ldap", ldap.add_group("limited", logins)] if command == "sync" else []))

    def run(members, expect):
        if command == "import":
            return import_roster(ctl, members, expect=expect)
        if command == "onboard":
            return ctl("term", "onboard", write_term(lab, {"class": {"roster": members}}), expect=expect)
        ldap.modify("limited", memberUid=members)
        return ctl("sync", expect=expect)

    run(logins, expect=0)
    ldap.lock(moved)
    ldap.lock(locked)
    ldap.load(f"dn: {ldap.dn(moved)}\nchangetype: modrdn\nnewrdn: uid={moved}\ndeleteoldrdn: 1\n"
              f"newsuperior: {ldap.base}\n")
    ldap.add_person(f"{command}new")
    assert "--max-removals 3" in run([stayer, f"{command}new"], expect=4).stderr
    assert ctl.members("class") == logins
    assert states(ctl) == dict(zip(logins, ["suspended", "suspended", "active", "active"]))


@pytest.mark.parametrize("command, status", [("sync", 0), ("add", 4), ("import", 4), ("onboard", 4), ("resolve", 4)])
def test_a_slow_command_does_not_undo_a_newer_one(lab, ldap, ctl, command, status):
    [login] = people(ldap, f"slow{command}", 1)
    ctl.follow("slow", ldap.add_group(login + "s", [login]))
    arguments = {
        "sync": ["sync"],
        "add": ["user", "add", login],
        "import": ["group", "import", "class", lab.file("slow.txt", login)],
        "onboard": ["term", "onboard", write_term(lab, {"class": {"roster": [login]}})],
        "resolve": ["user", "resolve", login],
    }[command]
    with ctl.faulty_link(ldap.address, "pause", trigger=f"{login}@lab.example") as link:
        ctl.set(uri=f"ldap://{link}", tls="off", timeout=120)
        with lab.ctl.spawn(lab.sparklab_argv("--config", ctl.folder / "sparklab.conf", *arguments)) as slow:
            [paused] = wait_until(lambda: list(ctl.folder.glob("*/port.paused")))
            ldap.lock(login)
            ctl("sync")
            paused.unlink()
            assert slow.wait().status == status
    assert states(ctl) == {login: "suspended"}


def test_a_migration_gives_no_files_to_a_stranger_with_the_same_login(ldap, ctl):
    ldap.add_person("twin", name="Tom Winter")
    ctl.set(type="local")
    ctl("user", "add", "twin", "--name", "Tara Wing")
    migrate = "directory", "migrate", "--to", "ldap", "--yes"
    assert "Tom Winter" in ctl(*migrate, expect=4).stderr
    assert ctl.users()["twin"]["name"] == "Tara Wing"
    ctl(*migrate, "--match", "twin=twin")
    assert ctl.users()["twin"]["name"] == "Tom Winter"
