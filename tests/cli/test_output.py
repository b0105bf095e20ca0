"""What scripts, spreadsheets and terminals receive."""

import csv
import io
import os
import pty
import re
import subprocess

import pytest
from support import PROGRAM

LISTINGS = {
    "user list": {"login", "uid", "name", "state", "home", "quota_bytes"},
    "group members cs101": {"login", "uid", "role", "sources"},
    "group list": {"name"},
    "node list": {"name", "address", "storage_address", "pools", "owners", "state", "pending"},
    "pool list": {"name"},
    "server list": {"name"},
    "export list": {"name", "kind", "server", "path", "quota_bytes"},
    "audit log": {"seq", "time", "actor", "action", "subject", "reason"},
    "config list": {"key", "value"},
}

# Clear the screen, set the title, the one-character CSI, return, and reverse the text.
ESCAPES = ["\x1b[2J", "\x1b]0;title\x07", "\x9b2J", "\r", "\u202e"]
CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")


def pick(row, *fields):
    return [row[field] for field in fields]


def csv_rows(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


@pytest.mark.parametrize("listing", LISTINGS)
def test_a_listing_has_its_fields_in_json_and_csv(shared, listing):
    objects = shared.json(*listing.split())
    rows = csv_rows(shared(*listing.split(), "--csv"))
    assert isinstance(objects, list) and len(rows) == len(objects) > 0
    for row in objects + rows:
        assert LISTINGS[listing] <= row.keys()


def test_an_empty_listing_is_an_empty_array_or_a_header(empty):
    assert empty.json("user", "list") == []
    (header,) = empty("user", "list", "--csv").lines
    assert header.startswith("login,uid,")


def test_values_have_their_types(small):
    small("user", "set", "ada", "--quota", "1.5TiB", "--name", "Ada Lovelace")
    small("group", "add-member", "cs101", "ada", "--staff")
    small("node", "assign", "spark1", "ada")
    small("export", "set", "imagenet", "--quota", "2 TB")
    small("server", "add", "store", "--address", "127.0.0.2", "--root", "/srv/lab", "--no-apply")

    ada, bob, _ = small.json("user", "list")
    assert pick(ada, "uid", "name", "state", "home", "quota_bytes") == [
        2001000000, "Ada Lovelace", "active", "/lab/home/ada", 3 << 39]
    assert bob["quota_bytes"] is None
    assert pick(small.json("group", "members", "cs101")[0], "role", "sources") == ["staff", ["manual"]]
    node = small.json("node", "list")[0]
    assert pick(node, "name", "address", "storage_address", "pools", "owners", "state") == [
        "spark1", "127.0.1.1", "127.0.2.1", ["teaching"], ["ada"], "new"]
    assert node["pending"] is False
    assert pick(small.json("export", "list")[0], "kind", "server", "path", "quota_bytes") == [
        "dataset", "store", "/srv/lab/share/imagenet", 2 << 40]
    journal = small.json("audit", "log")
    assert [entry["seq"] for entry in journal] == list(range(1, len(journal) + 1))
    assert all(re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", entry["time"]) for entry in journal)


@pytest.mark.parametrize("noun, name", [
    ("user", "ada"), ("group", "cs101"), ("node", "spark1"), ("export", "imagenet"), ("server", "store"),
])
def test_show_gives_one_object(shared, noun, name):
    assert shared.json(noun, "show", name)["login" if noun == "user" else "name"] == name


def test_a_change_reports_its_changes_and_hosts(empty):
    empty("server", "add", "store", "--address", "127.0.0.2", "--root", "/srv/lab", "--no-apply")
    report = empty.json("user", "add", "ada", "--no-apply")
    assert [pick(change, "action", "subject") for change in report["changes"]] == [["user.add", "ada"]]
    assert [pick(host, "host", "result", "detail") for host in report["hosts"]] == [
        ["store", "pending", "not applied, as asked"]]


def test_notes_and_warnings_stay_out_of_the_json(small):
    result = small("node", "assign", "spark1", "ada", "bob", "--json")
    assert "warning:" in result.stderr
    assert len(result.json["changes"]) == 2


def test_a_pending_server_makes_the_status_3_and_the_change_stands(empty):
    empty("status")
    empty("server", "add", "store", "--address", "127.0.0.2", "--root", "/srv/lab", "--no-apply")
    assert empty.json("user", "add", "ada", expect=3)["pending"] == ["store"]
    assert empty.states() == {"ada": "active"}
    empty("user", "add", "bob", "--no-apply", "--strict", expect=3)
    for command in (["status"], ["apply"], ["plan", "--check"]):
        assert "store" in empty(*command, expect=3).stderr
    empty("plan")


@pytest.mark.parametrize("command", ["node remove spark1", "user add dee --node spark1"])
def test_an_occupied_node_makes_the_status_4(small, command):
    small("node", "assign", "spark1", "ada")
    before = small.snapshot()
    assert "spark1 is assigned to ada" in small(*command.split(), expect=4).stderr
    assert small.snapshot() == before


def test_output_that_cannot_be_written_is_a_failure(shared):
    with open("/dev/full", "w") as full:
        result = subprocess.run([PROGRAM, "user", "list", "--json"], env=shared.env, stdout=full,
                                stderr=subprocess.PIPE, text=True, check=False)
    assert result.returncode == 1
    assert "cannot write the output" in result.stderr


@pytest.mark.parametrize("formula", ["=1+1", "+1+1", "-1+1", "@SUM(A1)", '  =HYPERLINK("x","y")'])
def test_csv_holds_no_formula(empty, formula):
    empty("user", "add", "ada", f"--name={formula}", f"--reason={formula}")
    assert csv_rows(empty("user", "list", "--csv"))[0]["name"] == f"'{formula}"
    assert csv_rows(empty("audit", "log", "--csv"))[-1]["reason"] == f"'{formula}"


@pytest.mark.parametrize("delimiter", ",;")
def test_csv_keeps_a_cell_whole(empty, delimiter):
    name = f'Lovelace{delimiter}=1+1 "Ada"'
    empty("user", "add", "ada", "--name", name)
    listing = empty("user", "list", "--csv")
    assert csv_rows(listing)[0]["name"] == name
    assert f'"Lovelace{delimiter}=1+1 ""Ada"""' in listing.stdout


@pytest.mark.parametrize("escape", ESCAPES)
def test_an_error_does_not_echo_an_escape_sequence(shared, escape):
    word = f"x{escape}y"
    for args in ([word], ["user", "list", f"--{word}"], ["user", "show", word], ["node", "add", word],
                 ["user", "add", "dee", "--name", word], ["group", "import", "cs101", word]):
        message = shared(*args, expect=2).stderr
        assert "x\\x" in message
        assert not CONTROL.search(message)


def test_an_escape_sequence_in_the_records_is_not_shown(small):
    text = f"x{''.join(ESCAPES)}y"
    small("user", "add", "dee", env={"SUDO_USER": text})
    small.sql("UPDATE users SET name = ?", text)
    for command in ("user list", "user list --csv", "user list --json", "user show ada",
                    "group members cs101", "audit log", "audit log --csv", "audit log --json"):
        output = small(*command.split()).stdout
        assert "0;title" in output
        assert not CONTROL.search(output)


def on_a_terminal(records, *args, **env):
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
        env = {**records.env, "TERM": "xterm", **env}
        subprocess.run([PROGRAM, *args], env=env, stdout=terminal, check=True)
        return os.read(screen.fileno(), 4096).decode()


def test_colour_is_for_terminals_that_want_it(shared):
    assert "\x1b[32mallowed" in on_a_terminal(shared, "why", "ada")
    assert on_a_terminal(shared, "why", "ada", NO_COLOR="1").startswith("allowed")
    assert on_a_terminal(shared, "why", "ada", TERM="dumb").startswith("allowed")
    assert shared("why", "ada", env={"TERM": "xterm"}).stdout.startswith("allowed")
