"""Tests of deadlines for any filesystem. The file that imports them gives the fixture `lab`."""

import contextlib
from types import SimpleNamespace

import pytest

from support import directory_person, wait_until
from support.deadlines import add_deadline, collection_held_up, files_in, shown, wait_for_report, wait_past
from support.terms import write_term

from .steps import as_user

COURSE = "/lab/share/os300"


@pytest.fixture(scope="module")
def course(lab):
    abe, dora, dirk, dean = (directory_person(lab, login) for login in ("abe", "dora", "dirk", "dean"))
    courses = {"os300": {"roster": ["abe", "dora", "dirk"], "staff": "dean"}}
    lab.sparklab("term", "onboard", write_term(lab, courses, name="summer"), "--strict")
    path = lab.sparklab("export", "show", "os300", "--json").json["path"]
    is_atomic = lab.server.run(["stat", "-f", "-c", "%T", path]).lines == ["zfs"]
    yield SimpleNamespace(abe=abe, dora=dora, dirk=dirk, dean=dean, path=path, is_atomic=is_atomic)
    lab.sparklab("term", "close", "summer", "--yes", "--no-apply")


def work(person, script):
    node = person.lab.nodes[0]
    return node.run([*as_user(person).split(), "bash", "-ec", f"cd {COURSE}; {script}"], check=False)


def test_one_student_cannot_fill_the_courses_folder(lab, course):
    def can_write(person, folder, mib):
        fill = f"dd if=/dev/urandom of=big bs=1M count={mib} conv=fsync"
        result = work(person, f"cd {folder}; {fill}")
        if result.ok and course.is_atomic:
            # ZFS counts only what it has written out.
            lab.server.run("zpool sync")
            result = work(person, f"cd {folder}; {fill},notrunc count=1")
        work(person, f"rm -f {folder}/big").expect(0)
        lab.server.run("zpool sync" if course.is_atomic else "true")
        assert result.ok or "No space left" in result.stderr or "quota exceeded" in result.stderr, result
        return result.ok

    lab.sparklab("quota", "set", "4M", "--export", "os300", "--hand-ins")
    assert not can_write(course.dora, "hand-in/dora", 12)
    assert can_write(course.dirk, "hand-in/dirk", 3) and can_write(course.dean, "materials", 6)


def test_the_timer_collects_and_an_open_file_gets_no_bytes_in(lab, course):
    abe, dora, dirk, dean = course.abe, course.dora, course.dirk, course.dean
    node, stored = lab.nodes[0], f"{course.path}/hand-in"
    work(dora, "cd hand-in/dora; head -c 3M /dev/urandom >model; echo answer >'my work'; chmod 600 my*").expect(0)
    lab.server.run(f"echo first >{stored}/abe/first && chown {abe.uid} {stored}/abe/first")
    script = (f"exec 3>>{COURSE}/hand-in/dirk/log; echo early >&3; sync /dev/fd/3; "
              "until test -e /run/late; do sleep .2; done; "
              "perl -MIO::Handle -e 'syswrite STDOUT, qq(late\\n) and STDOUT->sync or die qq($!\\n)' >&3")
    with node.spawn([*as_user(dirk).split(), "bash", "-ec", script]) as writer:
        wait_until(lambda: lab.server.run(["grep", "-q", "early", f"{stored}/dirk/log"], check=False).ok, timeout=60)
        lab.sparklab("snapshot", "take", "--export", "os300")
        due = add_deadline(lab, "os300", "lab1", "+25s")
        wait_past(lab.server, due - 8)
        with contextlib.nullcontext() if course.is_atomic else collection_held_up(lab.server, f"{stored}/abe/first"):
            wait_past(lab.server, due + 1)
            node.run(["touch", "/run/late"])
            said = writer.wait().stderr
            assert course.is_atomic or "Stale file handle" in said or "Permission denied" in said, said
    top = f"{course.path}/collected/lab1"
    wait_for_report(lab.server, top, timeout=120)
    assert files_in(lab.server, f"{top}/dirk") == {"log": "early\n"}
    assert [(row["state"], row["uncertain"]) for row in shown(lab, "os300", "lab1").values()] == [("collected", 0)] * 3

    assert len(work(dean, "cd collected/lab1; sha256sum --strict -c SHA256SUMS").expect(0).lines) == 4
    assert "dora/model" in work(dora, "cd collected/lab1; grep answer dora/my*; cat dora~receipt").expect(0).stdout
    for person, denied in [(dirk, "ls dora"), (dirk, "cat dora/model"), (dirk, "cat dora~receipt"),
                           (dirk, "cat REPORT"), (dora, "touch dora/more"), (dora, "tee dora/model"),
                           (dean, "rm -f dora/model")]:
        assert "Permission denied" in work(person, f"cd collected/lab1; {denied} </dev/null").stderr, denied
    # With its copy, the hand-in would be over its quota.
    work(dora, "head -c 500K /dev/urandom >hand-in/dora/more; sync hand-in/dora/more").expect(0)
    wait_until(lambda: work(dirk, "echo again >hand-in/dirk/after").ok)


def test_a_file_that_was_changed_and_back_dated_while_the_timer_was_stopped_is_not_in_the_copy(lab, course):
    lab.sparklab("snapshot", "take", "--export", "os300")
    due = add_deadline(lab, "os300", "lab2", "+20s")
    lab.server.stop("sparklab-deadlines")
    assert not lab.server.exists(f"{course.path}/collected/lab2")
    wait_past(lab.server, due)
    work(course.dora, "cd hand-in/dora; echo cheat | tee 'my work' >added; touch -d 2020-01-01 my* added").expect(0)
    lab.sparklab("apply", lab.server)

    top = f"{course.path}/collected/lab2"
    assert "dora: added: changed after the deadline; left out" in wait_for_report(lab.server, top, timeout=120)
    assert lab.server.run(f"cd {top}/dora; ls; cat 'my work'").lines == ["model", "more", "my work", "answer"]


def test_a_hand_in_follows_a_new_login_with_its_quota(lab, course):
    lab.directory.rename("abe", "abel")
    lab.sparklab("sync")
    assert files_in(lab.server, f"{course.path}/hand-in/abel") == {"first": "first\n"}
    lab.sparklab("plan", "--check", lab.server)


@pytest.mark.cuts_rdma
def test_a_deadline_outlasts_a_reboot(lab, course):
    add_deadline(lab, "os300", "lab3", "+25s")
    assert not lab.server.exists(f"{course.path}/collected/lab3")
    lab.server.reboot()
    report = wait_for_report(lab.server, f"{course.path}/collected/lab3", timeout=180)
    assert "Collected from 3 of 3" in report and "Uncertain" not in report
    assert lab.server.run(["stat", "-c", "%a", f"{course.path}/hand-in"]).lines == ["2751"]
