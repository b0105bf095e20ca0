"""People come and go in the directory, and a failing directory removes nobody."""

import contextlib

import pytest

from support import (
    add_export, configure, directory_person, journal, members, set_up, states, wait_until,
)
from support.traces import footprint

NODE = "spark01"


@pytest.fixture(scope="module")
def lab(make_module_lab):
    return set_up(make_module_lab(nodes=1, ldap=True), pools=["teaching"])


def add_class(lab, name, logins):
    dn = lab.directory.add_group(name, logins)
    lab.sparklab("group", "add", name, "--ldap", dn, "--pool", "teaching")


def new_class(lab, name, size):
    people = [directory_person(lab, f"{name}{number}") for number in range(size)]
    add_class(lab, name, [person.login for person in people])
    lab.sparklab("sync")
    return people


@pytest.fixture(scope="module")
def six(lab):
    return new_class(lab, "six", 6)


@contextlib.contextmanager
def setting(lab, key, value):
    before = lab.sparklab("config", "get", key).stdout.strip()
    configure(lab, {key: value})
    try:
        yield
    finally:
        configure(lab, {key: before})


@contextlib.contextmanager
def directory_down(lab):
    lab.directory.host.stop("slapd")
    try:
        yield
    finally:
        lab.directory.host.start("slapd")


def sync_that_changes_nothing(lab, expect):
    before = journal(lab), footprint(lab)
    result = lab.sparklab("sync", expect=expect)
    assert (journal(lab), footprint(lab)) == before
    return result


def test_leaving_ends_access_and_keeps_the_files_and_rejoining_restores_both(lab):
    leaver, stayer = new_class(lab, "art", 2)
    dataset = add_export(lab, "paintings", "--group", "art")
    client = leaver.nfs(NODE)
    thesis, data = client.resolve(f"{leaver.home}/thesis"), client.resolve(f"{dataset}/data")
    client.write(thesis, "chapter one")
    assert client.can_read(data)

    lab.directory.remove_member("art", leaver.login)
    lab.sparklab("sync")
    assert states(lab)[leaver.login] == "removed"
    assert not leaver.can_log_in(NODE)
    assert not client.can_read(thesis) and not client.can_read(data)
    assert lab.server.read(f"{leaver.stored_home}/thesis") == "chapter one"
    assert stayer.can_log_in(NODE) and stayer.nfs(NODE).can_read(data)

    lab.directory.add_member("art", leaver.login)
    lab.sparklab("sync")
    assert leaver.can_log_in(NODE)
    assert client.read(f"{leaver.home}/thesis") == "chapter one"
    assert client.can_read(f"{dataset}/data")


def test_returning_to_a_group_does_not_end_a_suspension(lab):
    returner, suspended, _ = new_class(lab, "law", 3)
    home = suspended.nfs(NODE).resolve(suspended.home)
    lab.sparklab("user", "suspend", suspended)
    lab.directory.remove_member("law", returner.login, suspended.login)
    lab.sparklab("sync", "--max-removals", "2")
    assert members(lab, "law") == ["law2"]

    lab.directory.add_member("law", returner.login, suspended.login)
    lab.sparklab("sync")
    assert states(lab)[suspended.login] == "suspended"
    assert returner.can_log_in(NODE) and returner.nfs(NODE).can_list(returner.home)
    assert not suspended.can_log_in(NODE) and not suspended.nfs(NODE).can_list(home)


def test_dropping_one_course_ends_its_exports_and_no_others(lab):
    student, classmate = new_class(lab, "math", 2)
    add_class(lab, "music", [student.login])
    lab.sparklab("sync")
    dropped = [add_export(lab, name, "--group", "math") for name in ("algebra", "geometry")]
    kept = add_export(lab, "scores", "--group", "music")
    client = student.nfs(NODE)
    assert all(client.can_read(f"{export}/data") for export in dropped)

    lab.directory.remove_member("math", student.login)
    lab.sparklab("sync")
    for export in dropped:
        assert not client.can_read(f"{export}/data")
        assert classmate.nfs(NODE).can_read(f"{export}/data")
    assert client.can_read(f"{kept}/data") and client.can_list(student.home)
    assert student.can_log_in(NODE)


def test_a_roster_and_the_directory_may_spell_a_login_in_different_case(lab):
    grace = directory_person(lab, "ghopper")
    add_class(lab, "navy", ["ghopper"])
    roster = lab.file("navy.csv", "login\nGHopper\n")
    lab.sparklab("group", "import", "navy", roster)
    lab.sparklab("sync")
    assert [login for login in states(lab) if login.lower() == "ghopper"] == ["ghopper"]
    [member] = lab.sparklab("group", "members", "navy", "--json").json
    assert (member["uid"], sorted(member["sources"])) == (grace.uid, ["directory", "roster"])
    assert grace.can_log_in(NODE)
    assert lab.sparklab("group", "import", "navy", roster, "--json").json["changes"] == []
    sync_that_changes_nothing(lab, expect=0)


def test_the_removal_limit_holds_a_large_removal_until_it_is_allowed(lab):
    people = new_class(lab, "big", 6)
    lab.directory.remove_member("big", "big0", "big1", "big2")
    refusal = sync_that_changes_nothing(lab, expect=4)
    assert "big0 big1 big2" in refusal.stderr and "--max-removals 3" in refusal.stderr
    lab.sparklab("sync", "--max-removals", "2", expect=4)
    assert people[0].can_log_in(NODE)

    lab.sparklab("sync", "--max-removals", "50%")
    assert members(lab, "big") == ["big3", "big4", "big5"]
    assert not people[0].can_log_in(NODE)


def test_an_answer_cut_short_by_a_limit_removes_nobody(lab, six):
    limited = lab.directory.limited
    with (
        setting(lab, "directory.bind_dn", limited.dn),
        setting(lab, "directory.password_file", limited.password_file),
    ):
        assert "size limit" in sync_that_changes_nothing(lab, expect=1).stderr.lower()
    assert members(lab, "six") == [person.login for person in six]


@pytest.mark.parametrize("hidden", ["people", "groups"])
def test_an_account_that_lost_its_read_rights_removes_nobody(lab, six, hidden):
    directory = lab.directory
    [database] = directory.search("(olcSuffix=*)", "olcAccess", base=directory.DATABASE)
    usual = [rule.split("}", 1)[1] for rule in database["olcAccess"]]
    hiding = f'to dn.children="{getattr(directory, hidden)}" by * none'
    directory.configure(olcAccess=[hiding, *usual])
    try:
        sync_that_changes_nothing(lab, expect=4)
    finally:
        directory.configure(olcAccess=usual)
    assert members(lab, "six") == [person.login for person in six]


def test_a_directory_that_is_down_is_named_and_changes_nothing(lab, six):
    with directory_down(lab):
        assert lab.directory.fqdn in sync_that_changes_nothing(lab, expect=1).stderr
        assert six[0].can_log_in(NODE)


def test_the_next_uri_is_tried(lab):
    newcomer = directory_person(lab, "newcomer")
    add_class(lab, "late", ["newcomer"])
    with setting(lab, "directory.uri", f"ldap://{lab.server.address} {lab.directory.uri}"):
        lab.sparklab("sync")
    assert newcomer.can_log_in(NODE)


def test_end_dates_take_effect_while_the_directory_is_down(lab):
    visitor, student = new_class(lab, "summer", 2)
    dataset = add_export(lab, "trial", "--group", "summer")
    data = student.nfs(NODE).resolve(f"{dataset}/data")
    home = visitor.nfs(NODE).resolve(visitor.home)
    soon = ["--until", "+1s", "--no-apply"]
    lab.sparklab("export", "grant", "trial", "--group", "summer", *soon)
    lab.sparklab("user", "set", visitor, *soon)
    wait_until(lambda: lab.sparklab("why", visitor, expect=(0, 3)).status == 3)
    assert visitor.can_log_in(NODE) and student.nfs(NODE).can_read(data)

    with directory_down(lab):
        lab.sparklab("sync", expect=1)
    assert not visitor.can_log_in(NODE) and not visitor.nfs(NODE).can_list(home)
    assert not student.nfs(NODE).can_read(data)
    assert student.can_log_in(NODE)
