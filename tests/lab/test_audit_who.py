"""Who could: the answer at each time, against what the server really allowed."""

import pytest
from support import wait_until
from support.audit import findings, moment, pick
from support.first_steps import ROOT, add_export, set_up
from support.health import sql
from support.people import local_person

GRACE = {"SUDO_USER": "grace"}


@pytest.fixture(scope="module")
def lab(make_module_lab):
    return set_up(make_module_lab(nodes=2))


def who(lab, *options):
    return lab.sparklab("audit", "who", *options, "--json").json


def test_the_answer_is_right_before_between_and_after(lab):
    ada = local_person(lab, "ada", "--no-apply")
    lab.sparklab("group", "add", "vision", "--no-apply")
    lab.sparklab("export", "add", "scans", "--no-apply")
    lab.sparklab("group", "add-member", "vision", "ada", "--reason", "joined the study", "--no-apply")
    before = moment()
    lab.sparklab("export", "grant", "scans", "--group", "vision", "--reason", "IRB 42", env=GRACE)
    assert ada.nfs("spark01").can_list("/lab/share/scans")
    granted = moment()
    lab.sparklab("user", "set", "ada", "--login", "lovelace")
    renamed = moment()
    lab.sparklab("export", "grant", "scans", "--group", "vision", "--rw")
    widened = moment()
    lab.sparklab("export", "revoke", "scans", "--group", "vision", "--reason", "study over", env=GRACE)
    assert not ada.nfs("spark01").can_list("/lab/share/scans")
    after = moment()

    def at(time):
        return pick(who(lab, "--export", "scans", "--at", time), "login", "uid", "mode")

    assert [at(time) for time in (before, granted, renamed, widened, after)] == [
        [], [("ada", ada.uid, "ro")], [("lovelace", ada.uid, "ro")], [("lovelace", ada.uid, "rw")], []]
    reading, writing = who(lab, "--path", f"{ROOT}/share/scans/any", "--since", before)
    assert (reading["granted_by"], reading["reason"], reading["login_now"]) == ("grace", "IRB 42", "lovelace")
    assert all(part in reading["via"] for part in ("group vision (manual", "joined the study", "ro grant"))
    assert (writing["status"], writing["withdrawn_by"]) == ("withdrawn", "grace: study over")
    assert widened[:19] <= writing["withdrawn"][:19] <= writing["enforced"][:19] <= after[:19]


def test_a_withdrawal_counts_once_the_server_has_it(lab):
    bob = local_person(lab, "bob", "--no-apply")
    path = add_export(lab, "notes", "--user", "bob")
    lab.sparklab("export", "revoke", "notes", "--user", "bob", "--no-apply")
    assert bob.nfs("spark01").can_list(path)
    recorded = moment()
    assert pick(who(lab, "--export", "notes"), "login", "status", "enforced") == [("bob", "not enforced", None)]

    lab.sparklab("apply")
    assert not bob.nfs("spark01").can_list(path)
    assert who(lab, "--export", "notes") == []
    assert pick(who(lab, "--export", "notes", "--at", recorded), "login", "status") == [("bob", "withdrawn")]


def test_end_dates_and_suspension_end_a_period(lab):
    lab.sparklab("user", "add", "cy", "--no-apply")
    add_export(lab, "loan", "--user", "cy", "--until", "+2d")
    start = moment()
    lab.sparklab("user", "suspend", "cy")
    lab.sparklab("user", "resume", "cy")
    periods = who(lab, "--export", "loan", "--since", start, "--until", "+9d")
    assert [period["withdrawn_by"] == "an end date" for period in periods] == [False, True]
    assert who(lab, "--export", "loan", "--at", "+1d")[0]["login"] == "cy"


def test_moving_an_end_date_does_not_begin_a_period(lab):
    lab.sparklab("user", "add", "gus", "--reason", "enrolled", "--no-apply")
    start = moment()
    (first,) = who(lab, "--home", "gus")
    wait_until(lambda: moment()[:19] > start[:19])
    lab.sparklab("user", "set", "gus", "--until", "+9d")
    for window in [], ["--since", start]:
        assert pick(who(lab, "--home", "gus", *window), "since", "via") == [(first["since"], first["via"])]


def test_root_on_a_team_node_could_reach_a_teammates_home(lab):
    dee, eli = local_person(lab, "dee", "--no-apply"), local_person(lab, "eli")
    assert pick(who(lab, "--home", "dee"), "login", "mode") == [("dee", "rw")]
    lab.sparklab("node", "assign", "spark02", dee, eli, "--sudo")
    assert dee.nfs("spark02").can_list(dee.home)
    owner, teammate = who(lab, "--path", f"{dee.home}/thesis.tex")
    assert "own home" in owner["via"]
    assert (teammate["login"], teammate["via"][:15]) == ("eli", "root on spark02")


def test_a_folder_that_is_exported_again_keeps_its_past(lab):
    lab.sparklab("user", "add", "fay", "--no-apply")
    add_export(lab, "course", "--user", "fay")
    then = moment()
    lab.sparklab("export", "remove", "course")
    lab.sparklab("export", "add", "course-fall", "--path", f"{ROOT}/share/course", "--no-apply")
    lab.sparklab("export", "grant", "course-fall", "--user", "fay", "--rw")
    for name in "course", "course-fall":
        assert pick(who(lab, "--export", name, "--at", then), "login", "mode") == [("fay", "ro")]
    assert who(lab, "--export", "course") == []
    assert "not audited" in lab.sparklab("audit", "access", "--export", "course").stdout


def test_the_record_of_all_that_is_whole_until_it_is_changed(lab):
    assert lab.sparklab("audit", "verify", "--json").json["facts"] > 0
    sql(lab, "UPDATE host_accounts SET privileged = 0; UPDATE servers SET reload_command = 'true'")
    found = findings(lab.sparklab)
    assert "host_accounts lacks a row" in found and "servers has had a row" in found
