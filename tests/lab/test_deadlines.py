"""The server's timer collects hand-ins, and nothing that is late gets into the copy."""

import pytest

from support import ROOT, set_up, wait_until
from support.deadlines import (STATE, add_deadline, collection_held_up, files_in, shown, signal_timer, wait_for_report,
                               wait_past)
from support.people import Person
from support.terms import write_term

NODE = "spark01"
COURSE = "/lab/share/cs101"
STORED = f"{ROOT}/terms/fall/cs101"
ODD_NAMES = ["-", "--help", "back\\slash", "line\nbreak", "return\r", " spaces ", "\x1b[2Jé"]


@pytest.fixture(scope="module")
def lab(make_module_lab):
    return set_up(make_module_lab(nodes=1), pools=["teaching"])


@pytest.fixture(scope="module")
def people(lab):
    course = {"roster": ["ada", "bob", "cy"], "staff": "tam", "pools": "teaching"}
    lab.sparklab("term", "onboard", write_term(lab, {"cs101": course}))
    uids = {user["login"]: user["uid"] for user in lab.sparklab("user", "list", "--json").json}
    return [Person(lab, login, uids[login], None) for login in ("ada", "bob", "cy", "tam")]


def in_hand_in(person, script, *words):
    """The lab's nodes mount nothing, and libnfs changes no file."""
    return ["setpriv", "--reuid", person.uid, "--regid", person.uid, "--init-groups",
            "bash", "-ec", f"cd {STORED}/hand-in/{person}; {script}", "-", *words]


def work(person, script, *words):
    return person.lab.server.run(in_hand_in(person, script, *words))


def copy_of(lab, name, folder):
    return files_in(lab.server, f"{STORED}/collected/{name}/{folder}")


def is_closed(lab):
    return lab.server.run(["stat", "-c", "%a", f"{STORED}/hand-in"]).lines == ["2750"]


def test_the_server_collects_by_itself_for_the_staff_and_tells_each_student_only_of_their_own(lab, people):
    ada, bob, _, tam = people
    lab.server.run("install -m 600 /etc/hostname /srv/root-only")
    work(ada, """for name; do echo odd >"./$name"; done; mkdir src; echo one >src/main.py; chmod 600 src/main.py
        echo run >tool; chmod 6777 tool; ln -s /srv/root-only link; mkfifo pipe; truncate -s 1T holes""", *ODD_NAMES)
    work(bob, "echo first >essay; echo old >draft")
    add_deadline(lab, "cs101", "hw1", "+2s")
    top = f"{STORED}/collected/hw1"
    assert "Handed in nothing:\n  cy\n" in wait_for_report(lab.server, top)

    assert copy_of(lab, "hw1", "ada") == {"src/main.py": "one\n", "tool": "run\n", **dict.fromkeys(ODD_NAMES, "odd\n"),
                                          "link": "a symbolic link to /srv/root-only\n"}
    assert lab.server.run(f"cd {top} && sha256sum --strict -c SHA256SUMS").stdout.count(": OK\n") == 12
    assert lab.server.run(f"find {top}/{{ada,bob,cy}} ! -uid 0 -o -perm /6222 -o ! -type f ! -type d").stdout == ""
    assert "\x1b" not in lab.server.run(f"cat {top}/REPORT {top}/ada~receipt").stdout

    staff, path = tam.nfs(NODE), f"{COURSE}/collected/hw1"
    assert staff.read(f"{path}/ada/src/main.py") == "one\n" and "holes: left out" in staff.read(f"{path}/REPORT")
    # libnfs opens nothing in a folder that it cannot list.
    assert "ada/src/main.py" in work(ada, f"cat {top}/ada~receipt").stdout
    work(bob, f'cd {top}; test -r bob~receipt; for name; do test ! -r "$name"; done',
         "ada/tool", "ada~receipt", "REPORT", "SHA256SUMS")
    assert not bob.nfs(NODE).can_read(f"{path}/ada/src/main.py")
    assert not any(who.nfs(NODE).can_write(f"{path}/{name}") for who in (ada, tam) for name in ("ada/more", "more"))
    assert not bob.nfs(NODE).can_list(path)

    work(bob, "echo later >essay; touch -d 2020-01-01 essay; rm draft; echo new >extra")
    staff.write(f"{COURSE}/hand-in/ada/marks", "A")
    assert "the staff can read" in lab.sparklab("apply", "nfs1", "--verbose").stdout
    rows = shown(lab, "cs101", "hw1")
    assert [(row["state"], row["files"], row["uncertain"], row["changes"]) for row in rows.values()] == [
        ("collected", 10, 0, []),
        ("collected", 2, 0, ["essay was changed", "extra was added", "draft was removed"]),
        ("nothing", 0, 0, []),
    ]
    work(ada, 'rm -r -- "$@" holes pipe link marks tool', *(f"./{name}" for name in ODD_NAMES))


def test_a_timer_that_is_late_takes_nothing_that_was_changed_meanwhile_and_says_what_is_uncertain(lab, people):
    ada, bob, cy, _ = people
    lab.sparklab("snapshot", "take", "--export", "cs101")
    signal_timer(lab.server, "STOP")
    work(cy, "echo private >answer; chmod 600 answer")
    wait_past(lab.server, add_deadline(lab, "cs101", "hw2", "+1s"))
    work(bob, "echo cheat >essay; echo cheat >added; mv extra renamed; touch -d 2020-01-01 . *")
    lab.sparklab("apply", "nfs1")
    assert shown(lab, "cs101", "hw2")["bob"]["state"] == "due"
    signal_timer(lab.server, "CONT")

    report = wait_for_report(lab.server, f"{STORED}/collected/hw2")
    assert copy_of(lab, "hw2", "bob") == {"essay": "later\n", "extra": "new\n"}
    assert copy_of(lab, "hw2", "cy") == {"answer": "private\n"}
    assert "bob: added: changed after the deadline; left out" in report
    assert "bob: essay: changed after the deadline; this is from the snapshot of" in report
    assert [(row["state"], bool(row["uncertain"])) for row in shown(lab, "cs101", "hw2").values()] == [
        ("nothing-new", False), ("collected", True), ("collected", False)]


def test_hand_ins_stay_closed_while_they_are_copied_and_a_kill_neither_keeps_them_so_nor_lets_late_work_in(lab, people):
    ada, bob, _, _ = people
    script = "exec 3>>log; echo early >&3; until test -e /run/late; do sleep .05; done; echo late >&3"
    with lab.server.spawn(in_hand_in(bob, script)) as writer:
        wait_until(lambda: files_in(lab.server, f"{STORED}/hand-in/bob").get("log"))
        lab.sparklab("snapshot", "take", "--export", "cs101")
        with collection_held_up(lab.server, f"{STORED}/hand-in/ada/src/main.py"):
            add_deadline(lab, "cs101", "hw3", "+1s")
            wait_until(lambda: is_closed(lab))
            lab.sparklab("apply", "nfs1")
            assert is_closed(lab) and not bob.nfs(NODE).can_write(f"{COURSE}/hand-in/bob/refused")
            lab.server.run("touch /run/late")
            writer.wait().expect(0)
            signal_timer(lab.server, "KILL")
            wait_until(lambda: bob.nfs(NODE).can_write(f"{COURSE}/hand-in/bob/afterwards"))
    assert "is not running" in lab.sparklab("deadline", "show", "cs101", "hw3", expect=1).stderr

    lab.sparklab("apply", "nfs1")
    wait_for_report(lab.server, f"{STORED}/collected/hw3")
    copy = copy_of(lab, "hw3", "bob")
    assert copy["log"] == "early\n" and not {"refused", "afterwards"} & set(copy)
    assert not is_closed(lab)


def test_a_student_who_does_not_let_go_of_a_file_keeps_nobody_from_being_collected(lab, people):
    ada = people[0]
    work(ada, "echo held >held")
    signal_timer(lab.server, "STOP")
    add_deadline(lab, "cs101", "hw4", "+1s")
    signal_timer(lab.server, "KILL")
    # Less patience, until the next apply.
    lab.server.run(f"sed -i '/^my ..LEASE_SECONDS/s/120/1/' {STATE}/../snapshots/copy.pl")
    with collection_held_up(lab.server, f"{STORED}/hand-in/ada/held"):
        with lab.server.spawn(["perl", f"{STATE}/timer.pl", STATE]):
            report = wait_for_report(lab.server, f"{STORED}/collected/hw4", "Collected from 3", timeout=30)
    assert "ada: held: kept from being read by a program; left out" in report and not is_closed(lab)


def test_an_extension_keeps_the_earlier_copy_and_outlasts_the_term(lab, people):
    ada, bob, _, tam = people
    top = f"{STORED}/collected/hw1"
    lab.sparklab("term", "close", "fall", "--yes")
    assert not lab.server.exists(STATE) and not bob.nfs(NODE).can_list(COURSE)

    lab.sparklab("deadline", "extend", "cs101", "hw1", "bob", "--at", "+1d", "--mark-until", "+2d")
    bob.nfs(NODE).write(f"{COURSE}/hand-in/bob/incomplete", "done")
    assert not ada.nfs(NODE).can_list(COURSE)
    lab.sparklab("deadline", "extend", "cs101", "hw1", "bob", "--at", "+1s")
    wait_for_report(lab.server, top, "bob: the copy for .* is in bob~")
    assert tam.nfs(NODE).read(f"{COURSE}/collected/hw1/bob/incomplete") == "done"
    earlier, = (name for name in tam.nfs(NODE).list(f"{COURSE}/collected/hw1") if name.startswith("bob~2"))
    assert copy_of(lab, "hw1", earlier) == {"essay": "first\n", "draft": "old\n"}
    assert f"{earlier}/essay: OK" in lab.server.run(f"cd {top} && sha256sum --strict -c SHA256SUMS").stdout

    lab.sparklab("deadline", "set", "cs101", "hw1", "--mark-until", "none")
    assert not tam.nfs(NODE).can_list(COURSE) and lab.sparklab("export", "list", "--json").json == []
