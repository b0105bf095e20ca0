"""Who is in an OpenLDAP group, and that no partial answer removes anyone."""

import re

import pytest

from support.controller import Controller

CROWD = [f"crowd{number:03}" for number in range(600)]
CROWD_GID = 7000


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab(nodes=0, servers=0, ldap=True)
    with lab.directory.bulk():
        for login in CROWD:
            lab.directory.add_person(login, gidNumber=CROWD_GID)
    lab.directory.add_group("crowd", gidNumber=CROWD_GID)
    return lab


@pytest.fixture
def ldap(lab):
    return lab.directory


@pytest.fixture
def ctl(lab):
    return Controller.for_openldap(lab)


@pytest.fixture
def limited(ldap):
    """Sets the limits of the account cn=limited, and gives the settings that bind as it."""
    usual = ldap.search("(objectClass=olcMdbConfig)", "olcLimits", base="cn=config")[0]["olcLimits"]

    def limit(limits):
        ldap.configure(olcLimits=f'dn.exact="{ldap.limited.dn}" {limits}')
        return {"bind_dn": ldap.limited.dn, "password_file": ldap.limited.password_file}

    yield limit
    ldap.configure(olcLimits=usual)


def test_a_primary_group_larger_than_the_size_limit_is_paged(ldap, ctl):
    ctl.follow("crowd", ldap.dn("crowd"))
    assert ctl.members("crowd") == CROWD


def test_people_are_fetched_once_and_in_batches_under_a_hard_limit(ldap, ctl, limited):
    ctl.set(**limited("size=500"))
    ctl.follow("by-login", ldap.add_group("by-login", CROWD[:550]))
    ctl.follow("by-dn", ldap.add_group("by-dn", CROWD[:550], kind="groupOfNames"))
    start = len(ldap.log())
    ctl("sync")
    sizes = [int(size) for size in re.findall(r"nentries=(\d+)", ldap.log()[start:])]
    assert len(sizes) < 55 and 500 < sum(sizes) < 560
    assert ctl.members("by-login") == ctl.members("by-dn") == CROWD[:550]


def test_primary_groups_that_together_pass_a_hard_limit_are_read_apart(ldap, ctl, limited):
    ctl.set(**limited("size=3"))
    for gid in 7001, 7002:
        for letter in "ab":
            ldap.add_person(f"p{gid}{letter}", gidNumber=gid)
        ctl.follow(f"g{gid}", ldap.add_group(f"g{gid}", gidNumber=gid))
    assert ctl.members("g7001") + ctl.members("g7002") == ["p7001a", "p7001b", "p7002a", "p7002b"]


def test_a_batch_that_outgrows_its_page_is_read_to_the_end(ldap, ctl):
    with ldap.bulk():
        for number in range(80):
            unit = ldap.add(f"ou=u{number},{ldap.base}", objectClass="organizationalUnit")
            classes = ["account", "posixAccount"]
            numbers = {"uidNumber": 40000 + number, "gidNumber": 40000, "homeDirectory": "/"}
            dn = ldap.add(f"cn=Kim,{unit}", objectClass=classes, uid=f"kim{number}", **numbers)
    ctl.set(page_size=40)
    ctl.follow("namesakes", ldap.add_group("namesakes", [dn, *CROWD[:99]], kind="groupOfNames"))
    assert ctl.members("namesakes") == [*CROWD[:99], "kim79"]


def test_groups_nest_deeply_in_a_cycle_and_in_every_schema(ldap, ctl):
    ldap.add_people(["GHopper", "unique", "both"])
    ldap.add_person("primary", gidNumber=7100)
    inner = ldap.add_group("posix", ["ghopper"], gidNumber=7100)
    members = [inner, "UID=Unique, OU=People, " + ldap.base]
    inner = ldap.add(ldap.group_dn("u"), objectClass="groupOfUniqueNames", uniqueMember=members)
    for depth in range(12):
        inner = ldap.add_group(f"level{depth}", [inner], kind="groupOfNames")
    ldap.add_member("level0", "level11")
    ldap.modify("level5", memberUid="both")
    ctl.set(base=ldap.people)
    ctl.follow("nested", inner)
    assert ctl.members("nested") == ["both", "ghopper", "primary", "unique"]


def test_bad_entries_are_reported_while_the_others_sync(ldap, ctl):
    ldap.add_person("jose", name="José\nNúñez O'Brien")
    ldap.add_people(["root", "twin", "a)(uid=*"])
    ldap.add_person("zero", uid=0)
    ldap.add_person("other", displayName="Other")
    ldap.change(ldap.dn("other"), "add", uid="twin")
    logins = ["jose", "root", "zero", "twin", "ghost", "a)(uid=*"]
    report = ctl.follow("mixed", ldap.add_group("mixed", logins))
    names = {login: user["name"] for login, user in ctl.users().items()}
    assert names == {"jose": "José Núñez O'Brien"}
    for words in "bad login 'root'", "bad uid 0", "'twin': it matches", "passed over ghost":
        assert words in report


def test_locked_and_expired_accounts_are_suspended(ldap, ctl):
    ends = {
        "ipa": {"nsAccountLock": "TRUE"},
        "ppolicy": {"pwdAccountLockedTime": "000001010000Z"},
        "expired": {"shadowExpire": 1000},
        "mistyped": {"pwdAccountLockedTime": "20200101000000Z"},
    }
    ldap.add_people(ends)
    ctl.follow("ending", ldap.add_group("ending", ends))
    for login, attributes in ends.items():
        ldap.modify(login, **attributes)
    ctl("sync")
    states = {login: user["state"] for login, user in ctl.users().items()}
    assert states == {**dict.fromkeys(ends, "suspended"), "mistyped": "active"}


def test_a_spoilt_entry_stays_a_member_unless_it_is_disabled_too(ldap, ctl):
    ldap.add_people(["spoilt", "retired"])
    ctl.follow("spoiling", ldap.add_group("spoiling", ["spoilt", "retired", *CROWD[:6]]))
    ldap.modify("spoilt", uidNumber=0)
    ldap.modify("retired", uidNumber=0, nsAccountLock="TRUE")
    assert "(spoilt)" in ctl("sync", expect=3).stderr
    assert ctl.members("spoiling") == [*CROWD[:6], "spoilt"]


def test_each_kind_of_change_is_noticed_in_a_crowd(lab, ldap, ctl):
    old_key, new_key = (lab.new_key(name).public for name in ("old", "new"))
    changes = {"cn": "Other Name", "mail": "other@lab.example", "gidNumber": 7001, "uidNumber": 77001,
               "sshPublicKey": new_key, "pwdAccountLockedTime": "000001010000Z"}
    logins = {attribute: f"with-{attribute.lower()}" for attribute in changes}
    for login in *logins.values(), "before":
        ldap.add_person(login, key=old_key)
    ctl.follow("many", ldap.add_group("many", [*CROWD[:250], *logins.values(), "before"]))
    for attribute, login in logins.items():
        ldap.modify(login, **{attribute: changes[attribute]})
    ldap.rename("before", "after")
    assert "with-uidnumber" in ctl("sync").stderr

    def shown(attribute):
        return ctl("user", "show", logins[attribute], "--json").json

    assert (shown("cn")["name"], shown("mail")["email"], shown("gidNumber")["gid"]) == tuple(changes.values())[:3]
    assert shown("sshPublicKey")["ssh_keys"] == [new_key] and shown("pwdAccountLockedTime")["state"] == "suspended"
    assert ctl("user", "show", "after", "--json").json["former_logins"] == ["before"]


def test_attributes_can_be_overridden(ldap, ctl):
    ldap.add_person("e123", carLicense="Lin", roomNumber=31000, title="Dr Lin")
    dn = ldap.add_group("odd", kind="groupOfNames", seeAlso=ldap.dn("e123"))
    ctl.set(login_attribute="carLicense", uid_attribute="roomNumber")
    ctl.set(name_attribute="title", member_attribute="seeAlso")
    ctl.follow("odd", dn)
    user = ctl.users()["lin"]
    assert (user["uid"], user["name"]) == (31000, "Dr Lin")


@pytest.mark.parametrize(
    "limits, words",
    [("size=550", "Size limit exceeded"), ("size.pr=5", "Administrative limit exceeded")],
)
def test_a_limit_removes_nobody(ldap, ctl, limited, limits, words):
    ctl.follow("crowd", ldap.dn("crowd"))
    ctl.set(**limited(limits))
    assert words in ctl("sync", "--max-removals", "100%", expect=1).stderr
    assert ctl.members("crowd") == CROWD


@pytest.mark.parametrize(
    "fault, words",
    [("close", "closed the connection"), ("stall", "no answer"), ("time-limit", "Time limit")],
)
def test_a_server_that_fails_in_the_middle_of_a_page_removes_nobody(ldap, ctl, fault, words):
    ctl.follow("crowd", ldap.dn("crowd"))
    with ctl.faulty_link(ldap.address, fault, trigger="crowd450") as link:
        ctl.set(uri=f"ldap://{link}", tls="off", page_size=100, timeout=5)
        message = ctl("sync", "--max-removals", "100%", expect=1).stderr
    assert words in message and link in message
    assert ctl.members("crowd") == CROWD


def test_a_referral_is_reported_and_not_followed(ldap, ctl):
    dn, uri = f"ou=abroad,{ldap.base}", "ldap://127.0.0.1:1/ou=abroad,dc=other"
    ldap.add(dn, objectClass=["referral", "extensibleObject"], ref=uri)
    try:
        group = ldap.add_group("split", [CROWD[0], f"uid=far,{dn}"], kind="groupOfNames")
        report = ctl.follow("split", group)
    finally:
        ldap.tool("ldapdelete", "-M", dn)
    assert ctl.members("split") == CROWD[:1]
    assert uri in report and "passed over uid=far" in report
