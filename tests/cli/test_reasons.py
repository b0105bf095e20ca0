"""Access ends with its reason, and no date or limit is accepted that would not hold."""

import pytest
from support import wait_until
from support.terms import write_term

TERM_END = "2099-01-02T00:00:00Z"


def onboard(records, roster):
    courses = {"cs101": {"roster": roster}}
    return records("term", "onboard", write_term(records, courses), "--max-removals", "100%")


@pytest.fixture
def course(empty):
    empty("config", "set", "lab.timezone", "UTC")
    onboard(empty, ["ada", "bob"])
    return empty


def owners(records, node):
    return records.json("node", "show", node)["owners"]


def quota_of(records, login):
    return records.json("user", "show", login)["quota_bytes"] >> 30


def test_a_late_add_leaves_with_the_roster_or_the_term(course):
    advice = course("group", "add-member", "cs101", "late", expect=2).stderr
    assert "`sparklab user add late --group cs101`" in advice
    course("user", "add", "late", "unlisted", "bob", "--group", "cs101")
    course("user", "add", "tam")
    course("user", "add", "tam", "--group", "cs101")
    assert course.json("user", "show", "unlisted")["until"] == TERM_END

    onboard(course, ["ada", "bob", "late"])
    onboard(course, ["ada"])
    assert course.members("cs101") == ["ada", "tam", "unlisted"]
    course("term", "close", "fall", "--yes")
    assert [login for login, state in course.states().items() if state != "removed"] == ["tam"]

    course("user", "remove", "tam")
    course("term", "onboard", "term.ini", "--reopen")
    course("user", "add", "tam", "--group", "cs101")
    assert course.json("user", "show", "tam")["until"] == TERM_END


def test_an_end_date_that_would_not_hold_is_refused(course):
    course("node", "add", "spark1")
    course("export", "add", "imagenet")
    course("group", "add", "vision")
    course("user", "add", "guest", "--until", "2099-01-01")
    before = course.snapshot()
    for change in ("user set ada", "user add late --group cs101", "group add-member cs101 guest",
                   "group add-member vision guest", "export grant imagenet --group cs101",
                   "export grant imagenet --user ada", "node assign spark1 ada"):
        assert TERM_END in course(*change.split(), "--until", "2099-06-01", expect=2).stderr, change
    assert course.snapshot() == before

    course("node", "assign", "spark1", "ada", "--until", "2099-01-01")
    assert TERM_END in course("user", "set", "ada", "--until", "never").stderr
    course("user", "add", "ada", "--until", "2099-06-01")
    course("group", "add-member", "vision", "bob", "--until", "2099-06-01")
    assert {user["until"] for user in course.json("user", "list") if user["login"] != "guest"} == {
        "2099-06-02T00:00:00Z"}
    course("user", "remove", "bob")
    assert "bob has left" in course("user", "set", "bob", "--until", "+9d", expect=2).stderr


def test_a_temporary_quota_never_lowers_another(small):
    small("quota", "set", "--group", "cs101", "5G", "--files", "1000")
    small("quota", "set", "--export", "imagenet", "5G")
    small("config", "set", "quota.default", "5G")
    before = small.snapshot()
    for holder in "ada", "cy", "--group cs101", "--export imagenet":
        assert "5G" in small("quota", "set", *holder.split(), "2G", "--until", "+1d", expect=2).stderr
    assert "1000 files" in small("quota", "set", "ada", "9G", "--files", "9", "--until", "+1d", expect=2).stderr
    assert small.snapshot() == before

    small("quota", "set", "ada", "9G", "--until", "+1d")
    assert quota_of(small, "ada") == 9
    small("quota", "set", "--group", "cs101", "20G")
    assert quota_of(small, "ada") == 20


def test_a_spark_is_released_when_its_owner_has_left(empty):
    empty("node", "add", "spark[1-3]")
    empty("group", "import", "vision", empty.file("roster", "ada\nbob\ncy\n"))
    for node, login in ("spark1", "ada"), ("spark2", "bob"), ("spark3", "cy"):
        empty("node", "assign", node, login)

    empty("user", "suspend", "cy")
    empty("group", "remove-member", "vision", "ada")
    assert owners(empty, "spark1") == []
    assert "ada is removed" in empty("node", "assign", "spark1", "ada", expect=2).stderr
    empty("user", "set", "bob", "--until", "+2s")
    wait_until(lambda: empty.states()["bob"] == "removed")
    empty("sync")
    assert (owners(empty, "spark2"), owners(empty, "spark3")) == ([], ["cy"])


def test_a_student_past_their_own_end_date_is_handed_no_spark(course):
    course("node", "add", "desk1", "--pool", "desks")
    course("user", "set", "ada", "--until", "+1s")
    wait_until(lambda: course.states()["ada"] == "removed")
    course("term", "onboard", write_term(course, {"cs101": {"roster": ["ada", "bob"], "assign": "desks"}}))
    assert owners(course, "desk1") == ["bob"]


def until(records, login):
    return records.json("user", "show", login)["until"]


def test_someone_kept_until_a_date_stays_for_a_later_course_unless_cut_short(course):
    course("user", "add", "ada", "--until", "2099-02-01")
    course("user", "set", "ada", "--until", "2099-03-01")
    course("user", "add", "late", "--group", "cs101", "--until", "2098-01-01")
    course("user", "add", "guest", "--until", "2099-03-01")
    course("user", "set", "guest", "--until", "2099-02-01")
    course("user", "set", "bob", "--until", "2098-01-01")
    assert until(course, "late") == "2098-01-02T00:00:00Z"

    spring = write_term(course, {"cs201": {"roster": ["ada", "bob", "guest", "late"]}}, name="spring", end="2099-06-01")
    assert "the access of bob ends at 2098" in course("term", "onboard", spring).stderr
    assert [until(course, login)[:10] for login in ("ada", "late", "bob", "guest")] == [
        "2099-06-02", "2099-06-02", "2098-01-02", "2099-02-02"]
    course("term", "close", "spring", "--yes")
    assert until(course, "ada") == "2099-03-02T00:00:00Z"
    course("audit", "verify")


def test_a_course_outlasts_the_date_of_user_add_and_a_plain_group_does_not(course):
    course("group", "add", "vision")
    assert "ada stays until 2099" in course("user", "add", "ada", "guest", "--group", "vision", "--until", "+1s").stderr
    wait_until(lambda: course.states()["guest"] == "removed")
    course("sync")
    assert course.states()["ada"] == "active"
    onboard(course, ["bob"])
    assert course.states()["ada"] == "removed"


def test_a_late_add_leaves_when_the_roster_says_dropped(course):
    def read_roster():
        course("group", "import", "cs101", "-",
               input="login,status\nada,Enrolled\nbob,Enrolled\nzed,Dropped\nwes,Waitlist\n")
        return course.members("cs101")

    course("user", "add", "zed", "wes", "--group", "cs101")
    assert read_roster() == ["ada", "bob", "wes"] and course.states()["zed"] == "removed"
    course("user", "add", "zed", "--group", "cs101")
    assert "zed" in read_roster()


def test_a_temporary_quota_does_not_lower_the_default_or_no_limit(small):
    for holder in "ada", "--group cs101", "--export imagenet":
        assert "is none already" in small("quota", "set", *holder.split(), "9G", "--until", "+5d", expect=2).stderr
    small("config", "set", "quota.default", "50G")
    small("quota", "set", "cy", "100G", "--until", "+5d")
    small("quota", "set", "--group", "cs101", "100G", "--until", "+5d")
    assert quota_of(small, "ada") == quota_of(small, "cy") == 100
    small("config", "set", "quota.default", "200G")
    assert quota_of(small, "ada") == quota_of(small, "cy") == 200

    small("quota", "set", "--export", "imagenet", "5G")
    small("quota", "set", "--export", "imagenet", "9G", "--until", "+5d")
    assert small.json("export", "show", "imagenet")["quota_bytes"] == 9 << 30
    small("quota", "set", "--export", "imagenet", "default")
    assert small.json("export", "show", "imagenet")["quota_bytes"] is None


def test_removing_a_group_asks_before_it_shuts_people_out(course):
    course("user", "add", "tam")
    course("group", "import", "club", "-", input="login\ntam\ncy\n")
    before = course.snapshot()
    for group, hit in ("cs101", "ada bob"), ("club", "cy"):
        assert f": {hit} would be shut out" in course("group", "remove", group, expect=4).stderr
        assert f": {hit} would be shut out" in course("group", "remove", group, "--dry-run").stderr
    assert course.snapshot() == before
    course("group", "remove", "cs101", "--yes")
    assert course.states()["ada"] == "removed"
