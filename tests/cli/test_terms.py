"""Terms in the records: onboarding, add/drop, dates, Sparks and the close."""

import json
import shutil

import pytest
from support import CHECKOUT, wait_until
from support.terms import write_term

CLASS = ["ada", "bob", "cy", "dee", "eve", "fay", "gus", "hal"]


def onboard(records, courses, *options, expect=0, **term):
    __tracebackhide__ = True
    return records("term", "onboard", write_term(records, courses, **term), *options, expect=expect)


def changes(result):
    return sorted((change["action"], change["subject"]) for change in result.json["changes"])


def mode(records, login, export):
    return records.json("why", login, "--export", export, expect=(0, 3))["mode"]


def may_use(records, login, node):
    return records("why", login, "--node", node, expect=(0, 3)).ok


def owners(records):
    return {node["name"]: node["owners"] for node in records.json("node", "list") if node["owners"]}


def due(records, step):
    return [user["login"] for user in records.json("user", "list", "--due", step)]


@pytest.fixture
def lab(empty):
    empty("node", "add", "spark1", "--pool", "teaching")
    empty("node", "add", "desk[1-2]", "--pool", "research")
    empty("export", "add", "imagenet")
    return empty


def test_the_shipped_example_is_onboarded(lab):
    shutil.copytree(CHECKOUT / "examples", lab.folder / "examples")
    text = (lab.folder / "examples/fall26.ini").read_text()
    lab.file("examples/fall26.ini", text.replace("2026-12-13", "2099-12-13"))
    lab("term", "onboard", "examples/fall26.ini")
    courses = lab.json("term", "show", "fall26")["courses"]
    assert [(c["name"], c["students"], c["staff"], c["pools"], c["datasets"]) for c in courses] == [
        ("cs4800", 4, 3, ["teaching"], ["imagenet"]),
        ("cs7900", 2, 1, [], []),
    ]
    assert sorted(owners(lab)) == ["desk1", "desk2"]


def test_a_course_gives_its_pool_datasets_quota_and_folder(lab):
    course = {"roster": CLASS, "staff": "tam", "pools": "teaching", "datasets": "imagenet", "quota": "50G"}
    assert "cs101: 8 students, 1 staff (9 joining, 0 leaving)" in onboard(lab, {"cs101": course}).stderr
    assert may_use(lab, "ada", "spark1") and not may_use(lab, "ada", "desk1")
    assert [mode(lab, "ada", "imagenet"), mode(lab, "ada", "cs101"), mode(lab, "tam", "cs101")] == ["ro", "ro", "rw"]
    assert lab.json("user", "show", "ada")["quota_bytes"] == 50 << 30
    assert [(t["name"], t["state"], t["students"], t["courses"]) for t in lab.json("term", "list")] == [
        ("fall", "running", 8, ["cs101"])
    ]
    assert "imagenet" in lab("term", "show", "fall").stdout


def test_a_second_run_and_a_dry_run_change_nothing(lab):
    courses = {"cs101": {"roster": ["ada", "bob"], "staff": "tam", "pools": "teaching", "quota": "5G",
                         "datasets": "imagenet", "assign": "research"}}
    before = lab.snapshot()
    assert ("user.add", "ada") in changes(onboard(lab, courses, "--dry-run", "--json"))
    assert lab.snapshot() == before
    onboard(lab, courses)
    before = lab.snapshot()
    assert changes(onboard(lab, courses, "--json")) == []
    assert lab.snapshot() == before


def test_add_and_drop_changes_only_the_difference_and_spares_those_added_by_hand(lab):
    onboard(lab, {"cs101": {"roster": CLASS}})
    lab("user", "add", "guest", "--group", "cs101")
    assert changes(onboard(lab, {"cs101": {"roster": [*CLASS[1:], "ivy"]}}, "--json")) == [
        ("group.add-member", "ivy"), ("group.remove-member", "ada"), ("user.add", "ivy"), ("user.state", "ada"),
    ]
    assert "guest" in lab.members("cs101")


def test_a_later_file_takes_back_what_the_file_gave_and_nothing_given_by_hand(lab):
    lab("export", "add", "coco")
    onboard(lab, {"cs101": {"roster": CLASS, "staff": "tam", "pools": "teaching", "datasets": "imagenet",
                            "quota": "5G"}})
    lab("export", "grant", "coco", "--group", "cs101")
    lab("group", "add", "cs101", "--pool", "research")
    onboard(lab, {"cs101": {"roster": CLASS}})
    assert (mode(lab, "ada", "imagenet"), mode(lab, "ada", "coco")) == (None, "ro")
    group = lab.json("group", "show", "cs101")
    assert (group["pools"], group["quota_bytes"]) == (["research"], None)
    assert lab.states()["tam"] == "removed"


def test_what_was_given_by_hand_stays_even_if_a_file_once_named_it(lab):
    lab("export", "add", "coco")
    onboard(lab, {"cs101": {"roster": CLASS}})
    lab("export", "grant", "imagenet", "--group", "cs101")
    lab("group", "add", "cs101", "--pool", "research")
    for _ in range(2):
        onboard(lab, {"cs101": {"roster": CLASS, "pools": "teaching, research", "datasets": "imagenet, coco"}})
    lab("export", "grant", "coco", "--group", "cs101", "--rw")
    onboard(lab, {"cs101": {"roster": CLASS}})
    assert (mode(lab, "ada", "imagenet"), mode(lab, "ada", "coco")) == ("ro", "rw")
    assert lab.json("group", "show", "cs101")["pools"] == ["research"]


def test_a_standing_group_becomes_a_course_only_by_agreement(lab):
    lab("group", "add", "robotics", "--pool", "research")
    lab("user", "add", "rob", "--group", "robotics")
    courses = {"robotics": {"roster": ["ada"]}}
    before = lab.snapshot()
    assert "robotics exists already" in onboard(lab, courses, start="+1d", expect=4).stderr
    assert lab.snapshot() == before
    onboard(lab, courses, "--yes")
    onboard(lab, courses)
    assert lab.members("robotics") == ["ada", "rob"]


def test_a_term_to_come_takes_no_spark_from_those_who_use_it_now(lab):
    onboard(lab, {"cs101": {"roster": ["ada"], "pools": "teaching"}})
    spring = {"cs201": {"roster": ["bob"], "assign": "teaching"}}
    assert "none yet for bob" in onboard(lab, spring, name="spring", start="+30d").stderr
    assert owners(lab) == {} and may_use(lab, "ada", "spark1")
    onboard(lab, spring, name="spring")
    assert owners(lab) == {"spark1": ["bob"]}


def test_reopening_brings_back_only_what_the_file_gives(lab):
    courses = {"cs101": {"roster": ["ada"]}}
    onboard(lab, courses)
    lab("user", "add", "guest", "--group", "cs101")
    lab("term", "close", "fall", "--yes")
    onboard(lab, courses, "--reopen")
    assert lab.members("cs101") == ["ada"]


@pytest.mark.parametrize("second", [{"cs102": {"roster": CLASS[:2]}}, {}], ids=["cut-short", "left-out"])
def test_the_removal_limit_on_one_course_stops_the_whole_file(lab, second):
    onboard(lab, {"cs101": {"roster": CLASS}, "cs102": {"roster": CLASS}})
    before = lab.snapshot()
    courses = {"cs101": {"roster": [*CLASS, "ivy"]}, **second}
    assert "--max-removals" in onboard(lab, courses, expect=4).stderr
    assert lab.snapshot() == before
    onboard(lab, courses, "--max-removals", "100%")
    assert "hal" not in lab.members("cs102") and "ivy" in lab.members("cs101")


@pytest.mark.parametrize("fault, complaint", [
    ({"roster": ["ada", "not a login!"]}, "line 3"),
    ({"roster": ["ada"], "pools": "nowhere"}, "nowhere"),
    ({"roster": ["ada"], "datasets": "nothing"}, "nothing"),
    ({"roster": ["ada"], "assign": "nowhere"}, "nowhere"),
])
def test_a_fault_in_the_last_course_names_its_place_and_records_nothing(lab, fault, complaint):
    before = lab.snapshot()
    error = onboard(lab, {"cs101": {"roster": CLASS}, "cs102": fault}, expect=2).stderr
    assert "term.ini:8: course cs102" in error and complaint in error.replace("cs102.csv:", "line ")
    assert lab.snapshot() == before


def test_a_course_cannot_take_the_folder_of_another_export(lab):
    assert "another export" in onboard(lab, {"imagenet": {"roster": CLASS}}, expect=2).stderr


def test_access_starts_and_ends_on_the_terms_dates(lab):
    courses = {"cs101": {"roster": ["ada"], "pools": "teaching", "datasets": "imagenet", "assign": "research"}}

    def reach():
        answer = lab.json("why", "ada", expect=(0, 3))
        return answer["nodes"] + [export["name"] for export in answer["exports"]]

    everything = ["spark1", "desk1", "imagenet", "cs101"]
    onboard(lab, courses, start="+1d")
    assert reach() == [] and lab.json("term", "list")[0]["state"] == "upcoming"
    assert "cs101 begins at" in lab("why", "ada", expect=3).stdout

    onboard(lab, courses, start="+2s")
    wait_until(lambda: reach() == everything)

    onboard(lab, courses, end="+2s")
    wait_until(lambda: reach() == [])
    assert lab.states() == {"ada": "removed"}
    lab("sync")
    assert owners(lab) == {} and lab.json("term", "list")[0]["state"] == "ended"

    onboard(lab, courses)
    assert reach() == everything


def test_someone_who_stays_in_the_lab_loses_only_the_course_at_its_end(lab):
    lab("user", "add", "ada")
    onboard(lab, {"cs101": {"roster": ["ada"], "pools": "teaching"}}, end="2020-06-01")
    assert lab.states() == {"ada": "active"}
    assert not may_use(lab, "ada", "spark1") and mode(lab, "ada", "cs101") is None


def test_each_student_gets_a_spark_and_a_shortage_is_told(lab):
    def course(*roster):
        return {"cs101": {"roster": roster, "staff": "tam", "assign": "research"}}

    assert "1 short, so there is none for cy" in onboard(lab, course("ada", "bob", "cy")).stderr
    assert owners(lab) == {"desk1": ["ada"], "desk2": ["bob"]}
    assert lab.json("term", "show", "fall")["courses"][0]["without_spark"] == ["cy"]
    assert "too few" not in onboard(lab, course("bob", "cy")).stderr
    assert owners(lab) == {"desk1": ["cy"], "desk2": ["bob"]}


def test_the_first_sync_of_a_term_hands_out_the_sparks_that_served_others(lab):
    lab("group", "set", "everyone", "--pool", "research")
    courses = {"cs101": {"roster": ["ada", "bob"], "assign": "research", "sudo": "yes"}}
    assert "hands them out on its first day" in onboard(lab, courses, start="+1d").stderr
    lab("sync")
    assert owners(lab) == {}

    onboard(lab, courses, start="+4s")
    wait_until(lambda: lab.json("term", "list")[0]["state"] == "running")
    lab("sync")
    assert owners(lab) == {"desk1": ["ada"], "desk2": ["bob"]}
    assert [entry["detail"].split(" until")[0] for entry in lab.json("audit", "log", "--action", "node.assign")] == [
        "to ada with sudo", "to bob with sudo"]

    lab("node", "release", "desk2", "--yes")
    lab("sync")
    assert owners(lab) == {"desk1": ["ada"]}
    lab("audit", "verify")


def test_a_spark_on_which_a_student_had_root_goes_back_only_to_them(lab):
    def course(*roster):
        return {"cs101": {"roster": roster, "assign": "research", "sudo": "yes"}}

    onboard(lab, course("ada", "bob"))
    assert "reimage" in onboard(lab, course("bob", "cy")).stderr
    assert owners(lab) == {"desk2": ["bob"]}
    onboard(lab, course("abe", "ada", "bob"))
    assert owners(lab) == {"desk1": ["ada"], "desk2": ["bob"]}


def test_a_spark_assigned_by_hand_outlasts_the_term(lab):
    lab("user", "add", "ada")
    lab("node", "assign", "desk2", "ada")
    onboard(lab, {"cs101": {"roster": ["ada", "bob"], "assign": "research"}})
    assert owners(lab) == {"desk1": ["bob"], "desk2": ["ada"]}
    lab("term", "close", "fall", "--yes")
    assert owners(lab) == {"desk2": ["ada"]}


def test_a_refused_close_does_not_say_who_has_left(lab):
    onboard(lab, {"cs101": {"roster": ["ada"]}})
    refusal = lab("term", "close", "fall", expect=4).stderr
    assert "ada would be shut out" in refusal and "left in no group" not in refusal
    assert lab.states() == {"ada": "active"}


def test_closing_ends_the_courses_and_starts_the_grace_of_those_left_in_no_group(lab):
    courses = {"cs101": {"roster": ["ada", "bob"], "pools": "teaching", "datasets": "imagenet"}}
    onboard(lab, courses)
    lab("group", "add", "club")
    lab("group", "add-member", "club", "bob")
    assert "1 left in no group" in lab("term", "close", "fall", "--yes").stderr
    assert lab.states() == {"ada": "removed", "bob": "active"}
    assert not may_use(lab, "bob", "spark1") and mode(lab, "bob", "imagenet") is None
    assert lab.json("user", "show", "ada")["next_step"] == "archive" and due(lab, "any") == []
    assert lab.json("term", "close", "fall")["changes"] == []

    assert "--reopen" in onboard(lab, courses, expect=4).stderr
    onboard(lab, courses, "--reopen", grace="0d")
    assert may_use(lab, "ada", "spark1")
    lab("term", "close", "fall", "--yes")
    assert due(lab, "archive") == ["ada"]


def test_grace_counts_from_the_terms_end_and_not_from_its_close(lab):
    onboard(lab, {"cs101": {"roster": ["ada"]}}, end="+2s", grace="10d")
    wait_until(lambda: lab.states() == {"ada": "removed"})
    before = lab.json("user", "show", "ada")["due"]
    lab("term", "close", "fall", "--yes")
    assert lab.json("user", "show", "ada")["due"] == before


def test_a_course_runs_again_in_a_new_folder_once_its_last_term_is_closed(lab):
    lab("server", "add", "store", "--address", "127.0.0.2", "--root", "/srv/lab", "--no-apply")
    onboard(lab, {"cs101": {"roster": ["ada"]}}, "--no-apply")
    again = {"cs101": {"roster": ["bob"]}}
    assert "term close fall" in onboard(lab, again, "--no-apply", name="spring", expect=4).stderr
    lab("term", "close", "fall", "--no-apply", "--yes")
    onboard(lab, again, "--no-apply", name="spring")
    assert lab.members("cs101") == ["bob"]
    assert [lab.json("term", "show", term)["courses"][0]["path"] for term in ("fall", "spring")] == [
        "/srv/lab/terms/fall/cs101", "/srv/lab/terms/spring/cs101",
    ]


def test_a_group_can_join_a_term_by_hand(lab):
    onboard(lab, {"cs101": {"roster": ["ada"]}})
    lab("group", "add", "seminar", "--term", "fall")
    lab("group", "add-member", "seminar", "ada", "--staff")
    onboard(lab, {"cs101": {"roster": ["ada"]}})
    assert mode(lab, "ada", "seminar") == "rw"
    lab("term", "close", "fall", "--yes")
    assert lab.members("seminar") == []


class Inbox:
    """Sets notify.command to one that keeps what it is given, and fails while `outage` exists."""

    def __init__(self, records):
        self.path = records.file("inbox", "")
        self.outage = records.folder / "outage"
        records("config", "set", "notify.command", f"test ! -e {self.outage} && cat >>{self.path}")

    def take(self):
        messages = [json.loads(line) for line in self.path.read_text().splitlines()]
        self.path.write_text("")
        return messages


def test_people_hear_once_that_their_access_ends_soon(lab):
    inbox = Inbox(lab)
    onboard(lab, {"cs101": {"roster": ["ada"]}}, end="+30d")
    assert inbox.take() == []

    inbox.outage.touch()
    assert "tries again" in onboard(lab, {"cs101": {"roster": ["ada"]}}, end="+3d").stderr
    inbox.outage.unlink()
    lab("sync", "--dry-run")
    assert inbox.take() == []
    lab("sync")
    lab("sync")
    until = lab.json("term", "show", "fall")["end"]
    assert [(m["event"], m["login"], m["until"], m["groups"]) for m in inbox.take()] == [
        ("access-ending", "ada", until, ["cs101"])
    ]
