"""Groups so large that sparklab reads all people instead of asking for each."""

import re

import pytest

from support.controller import Controller

CROWD = [f"crowd{number:04}" for number in range(1050)]
KINDS = ["posixGroup", "groupOfNames"]


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab(nodes=0, servers=0, ldap=True)
    lab.directory.add_people(CROWD)
    for kind in KINDS:
        lab.directory.add_group(kind, CROWD, kind=kind)
    return lab


@pytest.fixture
def ctl(lab):
    return Controller.for_openldap(lab)


def read(lab, ctl, group):
    """Gives the number of members, the size of each of the server's answers, and the warnings."""
    ctl("group", "add", "big", "--ldap", lab.directory.dn(group), "--no-apply")
    start = len(lab.directory.log())
    result = ctl("directory", "test", "--json")
    sizes = [int(size) for size in re.findall(r"nentries=(\d+)", lab.directory.log()[start:])]
    return result.json["groups"][0]["members"], sizes, result.stderr


@pytest.mark.parametrize("kind", KINDS)
def test_a_directory_of_the_labs_own_people_is_read_in_a_few_pages(lab, ctl, kind):
    members, sizes, _ = read(lab, ctl, kind)
    assert members == len(CROWD) and len(sizes) < 15


@pytest.mark.parametrize("kind", KINDS)
def test_a_hard_limit_loses_nobody(lab, ctl, kind):
    ldap = lab.directory
    usual = ldap.search("(objectClass=olcMdbConfig)", "olcLimits", base="cn=config")[0]["olcLimits"]
    ldap.configure(olcLimits=f'dn.exact="{ldap.limited.dn}" size=500')
    try:
        ctl.set(bind_dn=ldap.limited.dn, password_file=ldap.limited.password_file)
        members, sizes, _ = read(lab, ctl, kind)
        assert members == len(CROWD) and sum(sizes) > 500 + len(CROWD) * (kind == "posixGroup") and len(sizes) > 15
    finally:
        ldap.configure(olcLimits=usual)


def test_it_stops_among_strangers_and_still_finds_a_namesake_further_on(lab, ctl):
    ldap = lab.directory
    twin = ldap.add(f"cn=Twin,{ldap.base}", objectClass=["account", "posixAccount"], uid=CROWD[0],
                    uidNumber=77000, gidNumber=77000, homeDirectory="/")
    ldap.add_group("few", [CROWD[0], CROWD[1], CROWD[-1], *(f"nobody{number}" for number in range(1000))])
    ctl.set(page_size=100)
    try:
        members, sizes, warnings = read(lab, ctl, "few")
    finally:
        ldap.remove(twin)
    assert members == 2 and f"passed over '{CROWD[0]}'" in warnings
    assert 100 in sizes and sum(sizes) < 150


def test_it_stops_among_strangers_for_members_by_dn_too(lab, ctl):
    lab.directory.add_group("gone", [CROWD[-1], *(f"nobody{number}" for number in range(1000))], kind="groupOfNames")
    ctl.set(page_size=100)
    members, sizes, _ = read(lab, ctl, "gone")
    assert members == 1 and 100 in sizes and sum(sizes) < 150


def test_a_login_passes_from_someone_who_has_left_to_a_newcomer(lab, ctl):
    ldap = lab.directory
    old_uid = ldap.add_person("kim")
    ctl.follow("big", ldap.add_group("changing", [*CROWD[:250], "kim"]))
    ldap.remove_member("changing", "kim")
    ctl("sync")
    ldap.rename("kim", "kim-old")
    new_uid = ldap.add_person("kim")
    ldap.add_member("changing", "kim")
    ctl("sync")
    uids = {user["login"]: user["uid"] for user in ctl("user", "list", "--json").json}
    assert (uids["kim-old"], uids["kim"]) == (old_uid, new_uid)
