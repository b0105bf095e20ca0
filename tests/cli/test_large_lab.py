"""What a person reads in a lab of 100 nodes and 600 people, and how listings are narrowed."""

import hashlib
import os
import re
import subprocess

import pytest
from support import PROGRAM, run
from support.page import Page
from support.terms import write_term

SCREEN = 24
# Without digits, so that they do not fold as hosts' names do.
LOGINS = ["u" + hashlib.sha256(b"%d" % n).hexdigest()[:9].translate(str.maketrans("0123456789", "ghijklmnop"))
          for n in range(600)]
COURSES = {"art": LOGINS[:300], "bio": LOGINS[300:]}


@pytest.fixture(scope="module")
def lab(module_empty):
    """ada owns spark100 and may write to scans, which bio reads. One student of art is suspended."""
    lab = module_empty
    run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", lab.folder / "key"])
    lab("config", "set", "lab.timezone", "Asia/Kolkata")
    lab("node", "add", "spark[001-100]", "--address", "127.0.1.[1-100]", "--pool", "teaching")
    lab("export", "add", "scans")
    courses = {name: {"roster": roster, "pools": "teaching"} for name, roster in COURSES.items()}
    courses["bio"]["datasets"] = "scans"
    lab("term", "onboard", write_term(lab, courses))
    lab("user", "add", "ada", "--ssh-key", lab.folder / "key.pub", "--until", "2098-07-01T12:00:00Z")
    lab("user", "add", "bob", "--until", "+3d")
    lab("node", "assign", "spark100", "ada", "--sudo")
    lab("export", "grant", "scans", "--user", "ada", "--rw")
    lab("user", "suspend", LOGINS[0])
    lab("server", "add", "store", "--address", "127.0.0.2", "--root", "/srv/lab", "--security", "sys", "--no-apply")
    return lab


def screen(lab, command, typed=b""):
    """All that a terminal shows."""
    terminal, device = os.openpty()
    shown = b""
    with subprocess.Popen([PROGRAM, *command.split()], env={**lab.env, "TERM": "dumb"}, cwd=lab.folder,
                          stdin=device, stdout=device, stderr=device):
        os.close(device)
        os.write(terminal, typed)
        try:
            while chunk := os.read(terminal, 65536):
                shown += chunk
        except OSError:
            os.close(terminal)
    assert b"Sanitizer" not in shown
    return shown.decode().replace("\r\n", "\n")


def column(lab, field, command, **options):
    return [row[field] for row in lab.json(*command.split(), **options)]


@pytest.mark.parametrize("command, wanted", [
    ("user list", r"^ +299 +\w+ and 298 more +active +art +2099-01-02 00:00$"),
    ("node list", r"^ +99 +spark\[001-099\] +teaching "),
    ("group members bio", r"^ +300 .* member +roster +active +2099-01-02 00:00$"),
    ("audit who --export scans", r"^ +300 .* group bio +ro +holds "),
    ("audit log", r"^ +600 .* user\.add "),
    ("audit show 10", r"^node\.add +spark\[001-100\] +127\.0\.1\.\[1-100\] +\(100\)$"),
    ("config list", r"^lab\.timezone +Asia/Kolkata "),
    ("config list ssh", r"^ssh\.timeout "),
    ("quota report", r"^and \d+ more"),
    ("term close fall --dry-run", r"600 would be left in no group"),
    ("node enroll spark[001-100] --ssh-user x --ssh-port 1 --accept-new --no-apply",
     r"^spark\[001-100\] \(100\) +unreachable: .*refused"),
])
def test_an_answer_fits_the_screen(lab, command, wanted):
    shown = screen(lab, command)
    assert re.search(wanted, shown, re.M), shown
    assert shown.count("\n") <= SCREEN and max(map(len, shown.splitlines())) < 800, shown


def test_pipes_and_verbose_get_every_row(lab):
    everyone = sorted([*LOGINS, "ada", "bob"])
    piped = lab("user", "list").lines
    assert piped[0].split()[:8] == "LOGIN UID NAME STATE QUOTA GROUPS NEXT DUE".split()
    for lines in piped, screen(lab, "user list --verbose").splitlines():
        assert [line.split()[0] for line in lines[1:]] == everyone
    assert screen(lab, "audit log --limit 50").count("\n") == 51


def test_like_notes_are_folded(lab):
    lab.file("staff.csv", "login,role\n" + "".join(f"{login},TA\n" for login in LOGINS[1:41]))
    command = "group import tutors staff.csv --dry-run"
    assert re.search(r"line \[7-41\]: .* more is taken as staff \(35 like this", screen(lab, command))
    assert lab(*command.split()).stderr.count("is taken as staff") == 40


def test_nothing_stays_folded_before_a_question(lab):
    lab.file("staff.csv", "login,role\n" + "".join(f"{login},TA\n" for login in COURSES["art"]))
    term = (lab.folder / "term.ini").read_text()
    lab.file("short.ini", term.replace("2099-01-01", "2021-01-01").replace("art.csv", "staff.csv"))
    before, after = screen(lab, "term onboard short.ini", b"n\n").split("Go ahead?")
    assert all(f"{login} is taken as staff" in before for login in COURSES["art"])
    assert "nothing was changed" in after


def test_a_terminal_gets_the_labs_time_and_scripts_get_utc(lab):
    assert re.search(r"^until +2098-07-01 17:30:00$", screen(lab, "user show ada"), re.M)
    assert "until 2098-07-01 17:30:00" in screen(lab, "why ada")
    for text in lab("user", "show", "ada").stdout, screen(lab, "user show ada --json"):
        assert "2098-07-01T12:00:00Z" in text
    assert re.search(r"time=\S+Z ", screen(lab, "audit anchor"))


def test_listings_have_end_dates_and_fingerprints(lab):
    fingerprint = run(["ssh-keygen", "-lf", lab.folder / "key.pub"]).stdout.split()[1]
    assert lab.json("user", "show", "ada")["fingerprints"] == [fingerprint]
    [row] = [line.split() for line in lab("user", "list").lines if line.startswith("ada ")]
    assert row[-2:] == ["2098-07-01T12:00:00Z", fingerprint]


def test_status_names_what_it_counts(lab):
    shown = lab("status", expect=3).stdout
    for wanted in ("100 new (spark[001-100])", f"1 suspended ({LOGINS[0]})", "2 (art,bio)",
                   "1 account within a week (bob)", "store: kind not detected yet, sec=sys (trusts addresses)\n"):
        assert wanted in shown


def test_listings_filter_alike(lab):
    student = COURSES["bio"][0]
    assert column(lab, "name", "node list --user ada") == ["spark100"]
    assert column(lab, "name", f"node list spark[099-100] --pool teaching --user {student}") == ["spark099"]
    assert column(lab, "name", "node list --state ready") == column(lab, "name", "node list --pool default") == []
    assert column(lab, "name", f"group list --user {student}") == ["bio", "everyone"]
    assert column(lab, "name", f"export list --user {student}") == ["bio", "scans"]
    assert column(lab, "name", "export list --group art") == ["art"]
    assert column(lab, "name", "quota report ada", expect=1) == ["ada"]
    assert column(lab, "name", "quota report --export scans", expect=1) == ["scans"]
    assert column(lab, "name", "quota report --group bio", expect=1) == sorted(COURSES["bio"])
    for bad in "quota report ada --group bio", "quota report nobody1", "audit who --user nobody1", "audit who":
        lab(*bad.split(), expect=2)


def test_who_could_reach_a_node_and_what_a_person_could(lab):
    def who(options, *fields):
        return [tuple(row[field] for field in fields) for row in lab.json("audit", "who", *options.split())]

    student = COURSES["bio"][0]
    assert who("--user ada", "target", "mode") == [("scans", "rw"), ("home of ada", "rw")]
    assert who(f"--user {student} --export scans", "login", "through") == [(student, "group bio")]
    assert who("--node spark100", "login", "mode") == [("ada", "sudo")]
    assert who("--node spark001", "login") == [(login,) for login in sorted(LOGINS[1:])]
    assert who(f"--node spark100 --user {student} --since -1d", "through", "status") == [("group bio", "withdrawn")]


def test_the_review_leads_with_decisions_and_folds_by_group(lab):
    def review(*options):
        lab("audit", "report", "--html", "review.html", *options)
        return Page((lab.folder / "review.html").read_text()).sections

    whole = review()
    assert list(whole)[1:4] == ["Needs a decision", "What changed", "Who has access"]
    assert {"Personal grant without an end date", "ada", "scans"} <= set(whole["Needs a decision"])
    assert {"Joined a group", "Node assigned"} <= set(whole["What changed"])
    assert [whole["Who has access"].count(f"group {name}") for name in COURSES] == [1, 2]
    assert "2099-01-02 00:00" in whole["Who has access"] and LOGINS[0] in whole["Leavers"]

    scans = "".join(text for section in review("--export", "scans").values() for text in section)
    assert all(login in scans for login in COURSES["bio"])
    assert not any(login in scans for login in COURSES["art"])
