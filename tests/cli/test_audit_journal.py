"""Who allowed it, and whether the journal is whole."""

import grp
import shutil
import tempfile
from pathlib import Path

import pytest
from support import PROGRAM, Sparklab
from support.audit import database, findings, moment, pick, rebuild_journal
from support.process import run
from support.program import judge

GRACE = {"SUDO_USER": "grace"}


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """A lab with a past, and an anchor taken at its end."""
    lab = Sparklab(tmp_path_factory.mktemp("history"))
    lab("init", "--state-dir", "state")
    lab("node", "add", "spark1", "--address", "127.0.1.1")
    lab("user", "add", "ada", "bob")
    lab("export", "add", "scans")
    lab("export", "grant", "scans", "--user", "ada", "--reason", "ticket 7", env=GRACE)
    lab("export", "grant", "scans", "--user", "ada", "--rw")
    lab("user", "set", "ada", "--login", "lovelace")
    lab("node", "assign", "spark1", "lovelace")
    lab("export", "revoke", "scans", "--user", "lovelace")
    (lab.folder / "anchor").write_text(lab("audit", "anchor").stdout)
    return lab


@pytest.fixture
def copy(history, tmp_path):
    shutil.copytree(history.folder, tmp_path, dirs_exist_ok=True)
    lab = Sparklab(tmp_path)
    lab.config.write_text(lab.config.read_text().replace(str(history.folder), str(tmp_path)))
    return lab


def tamper(lab, script):
    with database(lab.folder / "state/records.db") as records:
        records.executescript(script)


def log(lab, *filters):
    return lab("audit", "log", *filters, "--json").json


def test_the_log_has_before_and_after(history):
    assert pick(log(history, "--export", "scans")[1:], "action", "before", "after") == [
        ("export.grant", None, "ro to user ada"),
        ("export.grant", "ro to user ada", "rw to user ada"),
        ("export.revoke", "rw from user lovelace", None),
    ]
    assert pick(log(history, "--action", "user.rename"), "before", "after") == [("ada", "lovelace")]


def test_the_log_follows_a_person_through_a_rename(history):
    entries = log(history, "--user", "lovelace")
    assert [entry["action"] for entry in entries] == [
        "user.add", "export.grant", "export.grant", "user.rename", "node.assign", "export.revoke"]
    assert entries == log(history, "--user", "ada") == log(history, "--path", "/lab/home/lovelace/x")


def test_the_log_is_filtered_by_node_and_path(history):
    assert {entry["subject"] for entry in log(history, "--node", "spark1")} == {"spark1"}
    assert log(history, "--path", "/lab/share/scans//a/") == log(history, "--export", "scans")
    assert pick(log(history, "--user", "ada", "--actor", "grace"), "reason") == [("ticket 7",)]


def test_the_log_is_filtered_by_time(copy):
    earlier, between = log(copy), moment()
    copy("group", "add", "later")
    assert log(copy, "--until", between) == earlier
    assert pick(log(copy, "--since", between), "subject") == [("later",)]


def test_a_change_is_shown_with_its_facts(history):
    seq = log(history, "--action", "export.grant")[1]["seq"]
    change = history("audit", "show", str(seq), "--json").json
    assert pick(change["before"], "table", "export", "mode") == [("grants", "scans", "ro")]
    assert sorted((fact["mode"], "valid_to" in fact) for fact in change["after"]) == [
        ("ro", True), ("rw", False)]


@pytest.mark.parametrize("command, complaint", [
    ("log --user nobody-here", "never been a user"),
    ("log --path /etc/passwd", "in no export"),
    ("access --node spark9", "never been a node"),
    ("access --export none", "never been an export"),
    ("access --path ../x", "absolute"),
    ("access --action reed", "give one of login"),
    ("access --since +1d --until -1d", "later than"),
    ("who", "give one of"),
    ("who --export scans --at -1d --since -2d", "not both"),
    ("show 9999", "no entry"),
    ("report", "--html"),
    ("verify --anchor sparklab.conf", "holds no anchor"),
])
def test_a_bad_question_is_refused(history, command, complaint):
    assert complaint in history("audit", *command.split(), expect=2).stderr


def test_an_untouched_record_is_whole(history):
    answer = history("audit", "verify", "--anchor", "anchor", "--json").json
    assert (answer["ok"], answer["entries"], answer["anchors"]) == (True, len(log(history)), 1)


@pytest.mark.parametrize("script, finding", [
    ("UPDATE journal SET actor = 'bob' WHERE seq = 4", "entry 4 was changed"),
    ("UPDATE journal SET subject = subject || char(0) WHERE seq = 4", "entry 4 was changed"),
    ("DELETE FROM journal WHERE seq = 4", "entry 4 is missing"),
    ("UPDATE journal SET seq = -seq WHERE seq IN (2, 3); UPDATE journal SET seq = 5 + seq WHERE seq < 0",
     "entry 2 was changed, moved"),
    ("DELETE FROM journal WHERE seq = (SELECT max(seq) FROM journal)", "is missing"),
    ("INSERT INTO journal SELECT 99, time, actor, action, subject, detail, reason, hash FROM journal LIMIT 1",
     "not the one that was last written"),
    ("UPDATE grants SET valid_to = NULL WHERE mode = 'rw'", "grants has had a row"),
    ("DELETE FROM grants WHERE mode = 'rw'", "grants lacks a row"),
    ("DELETE FROM grants; DELETE FROM journal_facts WHERE source = 'grants'", "was changed"),
    ("DELETE FROM grants; DELETE FROM watched_columns WHERE source = 'grants'", "grants lacks a row"),
])
def test_tampering_is_found(copy, script, finding):
    tamper(copy, script)
    assert finding in findings(copy)


def test_access_and_definitions_that_the_journal_lacks_are_found(copy):
    forgeries = {
        "INSERT INTO grants (export_id, user_id, mode, valid_from) VALUES (1, 2, 'rw', 1)":
            "grants has had a row that the journal does not account for",
        "INSERT INTO node_grants VALUES (1, 1, 1, NULL)": "node_grants has had a row",
        "INSERT INTO host_accounts VALUES (1, 'eve', 1500, 1, 0, 0), (1, 'daemon', 1, 0, 0, 0)":
            "host_accounts has had a row",
        "INSERT INTO servers (id, root, security) VALUES (1, '/', 'sys')": "servers has had a row",
        "UPDATE users SET uid = 4242 WHERE login = 'bob'": "users has had a row",
        "UPDATE assignments SET sudo = 1": "assignments has had a row",
        "DELETE FROM watched_columns WHERE source = 'ssh_keys'": "the watch on ssh_keys",
        "CREATE TRIGGER extra AFTER INSERT ON memberships BEGIN SELECT 1; END": "extra is not defined",
        "DROP VIEW audit_grants; CREATE VIEW audit_grants AS SELECT 1": "audit_grants is not defined",
    }
    tamper(copy, ";".join(forgeries))
    found = findings(copy)
    assert [finding for finding in forgeries.values() if f": {finding}" not in found] == []
    assert "daemon" not in found


def test_every_table_with_periods_is_watched(history):
    with database(history.folder / "state/records.db") as records:
        assert records.execute("""SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c
            WHERE t.type = 'table' AND 'valid_to' IN (SELECT name FROM pragma_table_info(t.name))
            EXCEPT SELECT * FROM watched_columns""").fetchall() == []


def test_later_changes_do_not_cover_tampering_up(copy):
    tamper(copy, "INSERT INTO grants (export_id, user_id, mode, valid_from) VALUES (1, 2, 'rw', 1);"
                 "DELETE FROM journal WHERE seq = (SELECT max(seq) FROM journal)")
    copy("export", "revoke", "scans", "--user", "bob")
    found = findings(copy)
    assert "is missing" in found and '"valid_from":1}' in found


@pytest.mark.parametrize("script, finding", [
    ("UPDATE journal SET actor = 'bob' WHERE actor = 'grace'", "the chain was rebuilt"),
    ("DELETE FROM journal WHERE action = 'export.revoke';"
     "DELETE FROM journal_facts WHERE seq NOT IN (SELECT seq FROM journal);"
     "UPDATE grants SET valid_to = NULL WHERE mode = 'rw'", "the chain was cut off"),
    ("UPDATE lab SET lab_id = 'other'", "these records are of other"),
])
def test_only_an_anchor_shows_a_careful_forgery(copy, script, finding):
    with database(copy.folder / "state/records.db") as records:
        records.executescript(script)
        rebuild_journal(records)
    copy("audit", "verify")
    assert finding in findings(copy, "--anchor", "anchor")


def test_anchors_are_read_as_people_keep_them(copy):
    first = (copy.folder / "anchor").read_text()
    copy("user", "add", "cy")
    copy("audit", "report", "--html", "page")
    kept = "From: audit\r\n> " + first.replace(" ", "\r\n> ") + copy("audit", "anchor", "--json").stdout
    (copy.folder / "mail").write_bytes(kept.encode("utf-16"))
    assert copy("audit", "verify", "--anchor", "mail", "--json").json["anchors"] == 2
    assert copy("audit", "verify", "--anchor", "page", "--json").json["anchors"] == 1
    assert "cut short" in copy("audit", "verify", "--anchor", "-", input=first[:-30], expect=2).stderr


def test_lost_events_are_found_and_a_new_start_is_journalled(copy):
    for path in copy.folder.glob("state/events.db*"):
        path.unlink()
    assert "events.db" in findings(copy)
    copy("init")
    assert log(copy)[-1]["action"] == "audit.restart"


def test_the_views_serve_plain_sqlite(history):
    query = "SELECT export, login, mode, actor, reason, until IS NULL FROM audit_grants WHERE mode = 'ro'"
    assert run(["sqlite3", "-readonly", history.folder / "state/records.db", query]).lines == [
        "scans|lovelace|ro|grace|ticket 7|0"]


def test_the_auditors_group_may_ask_everything_and_nothing_more():
    group = grp.getgrnam("users")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o1777)
        # The checkout may lie in a private home.
        shutil.copy(PROGRAM, folder)
        owner = Sparklab(folder)
        owner("init", "--state-dir", "state")
        owner("user", "add", "ada")

        def auditor(command, expect=0):
            identity = ["setpriv", "--reuid=65534", "--regid=65534", f"--groups={group.gr_gid}"]
            return judge(run([*identity, *command.split()], False, env=owner.env, cwd=folder), expect)

        assert "Permission denied" in auditor("./sparklab audit log", expect=1).stderr
        owner("config", "set", "audit.group", group.gr_name)
        for question in ("log", "access", "who --home ada", "show 1", "anchor", "verify", "report --html page"):
            auditor(f"./sparklab audit {question}")
        for change in ("audit collect", "user add eve", "config set audit.retention_days 1"):
            assert "not change them" in auditor(f"./sparklab {change}", expect=1).stderr
        assert auditor("sqlite3 -readonly state/events.db .tables").stdout
        assert auditor("find state sparklab.conf -writable", expect=1).stdout == ""
        assert "Permission denied" in auditor("cat state/secrets/id_ed25519", expect=1).stderr

        owner("config", "set", "audit.group", "")
        assert "Permission denied" in auditor("./sparklab audit log", expect=1).stderr
