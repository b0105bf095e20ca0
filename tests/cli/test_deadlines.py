"""Deadlines in the records: their times, and who stays beyond the term for them."""

import pytest
from support.terms import write_term

COURSE = {"roster": ["ada", "bob"], "staff": "tam", "pools": "teaching", "datasets": "imagenet", "quota": "50G"}


def onboard(records, *options, course=COURSE, **term):
    return records("term", "onboard", write_term(records, {"cs101": course}, **term), "--yes", *options)


def mode(records, login, export="cs101"):
    return records.json("why", login, "--export", export, expect=(0, 3))["mode"]


@pytest.fixture
def lab(empty):
    empty("node", "add", "spark1", "--pool", "teaching")
    empty("export", "add", "imagenet")
    onboard(empty, end="2036-12-13")
    return empty


def test_times_are_the_labs_and_what_could_not_hold_is_refused(lab):
    lab("config", "set", "lab.timezone", "Europe/Oslo")
    added = lab("deadline", "add", "cs101", "winter", "--at", "2036-03-29 17:00")
    assert "has not confirmed the deadline winter" in added.stderr
    lab("deadline", "add", "cs101", "summer", "--at", "2036-03-30")
    lab("deadline", "add", "cs101", "twice", "--at", "2036-10-26T02:30+01:00")
    assert [(row["name"], row["at"], row["state"]) for row in lab.json("deadline", "list")] == [
        ("winter", "2036-03-29T16:00:00Z", "pending"), ("summer", "2036-03-30T22:00:00Z", "pending"),
        ("twice", "2036-10-26T01:30:00Z", "pending")]

    before = lab.snapshot()
    assert lab.json("deadline", "add", "cs101", "summer", "--at", "2036-03-30")["changes"] == []
    for words, cause in [
        ("add cs101 x --at 2036-03-30T02:30", "no such time"),
        ("add cs101 x --at 2036-10-26T02:30", "comes twice"),
        ("add cs101 x --at 2020-06-01", "has passed"),
        ("add cs101 x --at 2036-12-20", "within its term"),
        ("add cs101 ../x --at +1d", "bad deadline name"),
        ("add imagenet x --at +1d", "no course"),
        ("add cs101 winter --at +1d", "deadline set"),
        ("extend cs101 winter ada --at +1d", "after the deadline"),
        ("extend cs101 winter tam --at 2036-04-01", "no student"),
        ("set cs101 winter --mark-until +1d", "after the work is due"),
        ("remove cs101 autumn", "no deadline"),
    ]:
        assert cause in lab("deadline", *words.split(), expect=2).stderr
    assert lab.snapshot() == before


def test_an_extension_keeps_one_student_and_the_staff_past_the_close_and_beside_the_next_term(lab):
    lab("deadline", "add", "cs101", "final", "--at", "2036-12-01")
    assert "--mark-until" in lab("deadline", "extend", "cs101", "final", "ada", "--at", "2037-01-31").stderr
    lab("deadline", "extend", "cs101", "final", "bob", "--at", "2037-01-15", "--mark-until", "2037-02-15")
    onboard(lab, "--max-removals", "1", course={**COURSE, "roster": ["ada"]}, end="2036-12-13")
    assert "cs101-fall-late keeps cs101" in lab("term", "close", "fall", "--yes").stderr

    assert [(row["login"], row["until"][:7]) for row in lab.json("group", "members", "cs101-fall-late")] == [
        ("ada", "2037-02"), ("tam", "2037-02")]
    assert [mode(lab, login) for login in ("ada", "bob", "tam")] == ["ro", None, "rw"]
    assert mode(lab, "ada", "imagenet") == "ro" and lab.json("why", "ada", expect=(0, 3))["nodes"] == ["spark1"]
    assert lab.json("user", "show", "ada")["quota_bytes"] == 50 << 30
    assert {row["login"] for row in lab.json("audit", "who", "--export", "cs101")} == {"ada", "tam"}

    onboard(lab, course={"roster": ["cy"]}, name="spring")
    assert [mode(lab, "ada"), mode(lab, "ada", "cs101-fall"), mode(lab, "cy", "cs101-fall")] == [None, "ro", None]
    lab("deadline", "remove", "cs101-fall", "final", "ada")
    lab("deadline", "set", "cs101-fall", "final", "--mark-until", "none")
    assert lab.states() == {"ada": "removed", "bob": "removed", "tam": "removed", "cy": "active"}
    assert {export["name"] for export in lab.json("export", "list")} == {"cs101", "imagenet"}
    actions = {row["action"] for row in lab.json("audit", "log")}
    assert actions >= {f"deadline.{verb}" for verb in ("add", "extend", "set", "remove")}
    lab("db", "check")


def test_a_courses_hand_ins_have_the_labs_quota_or_its_own(lab):
    def quota():
        return lab.json("term", "show", "fall")["courses"][0]["hand_in_quota_bytes"]

    assert quota() == 5 << 30
    lab("quota", "set", "none", "--export", "cs101", "--hand-ins")
    assert quota() is None
    assert "no hand-ins" in lab("quota", "set", "1G", "--export", "imagenet", "--hand-ins", expect=2).stderr
