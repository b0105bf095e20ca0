"""Rosters with local identity, and the removal limit."""

import re
import zipfile

import pytest
from support import CHECKOUT

CLASS = ["ada", "bob", "cy", "dee", "eve", "fay", "gus", "hal"]


def import_roster(records, logins, *options, expect=0):
    __tracebackhide__ = True
    roster = records.file("roster.csv", "".join(f"{row}\n" for row in ["login", *logins]))
    return records("group", "import", "cs101", roster, *options, expect=expect)


@pytest.fixture
def course(empty):
    import_roster(empty, CLASS)
    return empty


def test_a_roster_makes_the_group_and_its_users(empty):
    roster = 'Name,Login,Role\n"Núñez, José",JNunez,Student\nPat O\'Brien,pobrien,TA\n'
    empty("group", "import", "cs101", "-", input=roster)
    members = empty.json("group", "members", "cs101")
    assert [(m["login"], m["name"], m["role"], m["sources"], m["state"]) for m in members] == [
        ("jnunez", "José Núñez", "member", ["roster"], "active"),
        ("pobrien", "Pat O'Brien", "staff", ["roster"], "active"),
    ]


def test_a_login_in_another_case_is_the_same_user(course):
    before = course.snapshot()
    import_roster(course, [login.title() for login in CLASS])
    assert course.snapshot() == before


def test_someone_who_drops_and_returns_is_the_same_user(course):
    before = course.json("user", "show", "hal")
    import_roster(course, CLASS[:-1])
    assert course.states()["hal"] == "removed"
    assert course.members("cs101") == CLASS[:-1]
    import_roster(course, ["ivy", *CLASS])
    assert course.json("user", "show", "hal") == before


def test_a_roster_leaves_the_members_of_other_sources(course):
    course("group", "add-member", "cs101", "hal")
    assert course.json("group", "members", "cs101")[-1]["sources"] == ["manual", "roster"]
    import_roster(course, CLASS[:-1])
    assert course.json("group", "members", "cs101")[-1]["sources"] == ["manual"]


def test_a_roster_undoes_no_suspension_or_removal(course):
    course("user", "suspend", "ada")
    course("user", "remove", "bob")
    assert "removed by hand" in import_roster(course, CLASS).stderr
    assert [course.states()[login] for login in ("ada", "bob")] == ["suspended", "removed"]


def test_new_staff_are_named_once(course):
    roster = "login,role\nada,Instructor\nbob,Student\n"
    for named in ["ada"], []:
        notes = course("group", "import", "cs101", "-", "--append", input=roster).stderr
        assert re.findall(r"line 2: (\w+) is taken as staff", notes) == named


def test_an_unknown_status_neither_drops_a_member_nor_admits_a_stranger(course):
    statuses = dict.fromkeys(CLASS, "Enrolled") | {"gus": "Pending", "hal": "Dropped", "ivy": "Pending"}
    roster = "login,status\n" + "".join(f"{login},{status}\n" for login, status in statuses.items())
    assert "line 8: this member stays" in course("group", "import", "cs101", "-", input=roster, expect=3).stderr
    assert course.members("cs101") == CLASS[:-1]


def test_an_affiliation_is_no_course_role(empty):
    empty("group", "import", "cs101", "-", input="login,Role\nada,Staff\nbob,Faculty\ncy,Course Staff\n")
    assert [m["role"] for m in empty.json("group", "members", "cs101")] == ["member", "member", "staff"]


def test_an_id_that_the_map_lacks_removes_only_those_who_dropped(course):
    statuses = ["Dropped"] + ["Enrolled"] * 7
    roster = course.file("ids.csv", "id,status\n" + "".join(f"41{n},{s}\n" for n, s in enumerate(statuses)))
    known = course.file("map.csv", "id,login\n" + "".join(f"41{n},{s}\n" for n, s in enumerate(CLASS[:-1])))
    message = course("group", "import", "cs101", roster, "--map", known, "--max-removals", "100%", expect=3).stderr
    assert "the id 417 has no login" in message and "(hal)" in message
    assert course.members("cs101") == CLASS[1:]


@pytest.mark.parametrize("row", ["Hal Abel,,A", "Hal Abel,,", "Hal Abel,N/A,A", "H,hal@other.example,A"])
def test_a_row_without_a_usable_login_removes_nobody(course, row):
    course("user", "set", "hal", "--name", "Hal Abel")
    rows = ["name,login,section", "Points Possible,,10", *(f",{login},A" for login in CLASS[:-1])]
    assert "(hal)" in course("group", "import", "cs101", "-", input="\n".join([*rows, row]), expect=3).stderr
    assert course.members("cs101") == CLASS
    course("group", "import", "cs101", "-", input="\n".join(rows))
    assert course.members("cs101") == CLASS[:-1]


def test_a_used_login_does_not_give_a_newcomer_the_last_holders_files(course):
    course("user", "set", "hal", "--name", "Hal Abel")
    uid = course.json("user", "show", "hal")["uid"]
    import_roster(course, CLASS[:-1])
    arguments = "group", "import", "cs102", course.file("next.csv", "login,name\nhal,Hal Lee\nivy,Ivy\n")
    assert "user set hal --login" in course(*arguments, expect=3).stderr
    assert course.states()["hal"] == "removed" and course.members("cs102") == ["ivy"]
    course("user", "set", "hal", "--login", "hal-old")
    course(*arguments)
    assert course.json("user", "show", "hal")["uid"] != uid


@pytest.mark.parametrize("start, place", [(b"\xef\xbb\xbflogin,name\r\na,A\r\n", "line 3, character 9"),
                                          ("login,name\na,José Núñez\n".encode(), "line 3, character 9")])
def test_one_bad_byte_in_utf8_is_refused_with_its_place(empty, start, place):
    roster = empty.folder / "roster.csv"
    roster.write_bytes(start + b"rene,Ren\xe9 Roy\n")
    assert place in empty("group", "import", "cs101", roster, expect=2).stderr
    assert empty.states() == {}


def test_an_encoding_that_was_detected_is_named(empty):
    roster = empty.folder / "roster.csv"
    roster.write_bytes("login,name\njose,José García\n".encode("cp1252"))
    assert "read as ISO-8859-1; if accents" in empty("group", "import", "cs101", roster).stderr
    assert empty.json("user", "show", "jose")["name"] == "José García"


def test_append_removes_nobody(course):
    import_roster(course, ["ivy"], "--append")
    assert course.members("cs101") == [*CLASS, "ivy"]


def test_a_quarter_may_leave(course):
    import_roster(course, CLASS[2:])
    assert course.members("cs101") == CLASS[2:]


def test_the_removal_limit_stops_more_and_names_them(course):
    before = course.snapshot()
    message = import_roster(course, [*CLASS[3:], "ivy"], expect=4).stderr
    assert "3 of 8" in message and "(ada bob cy)" in message and "--max-removals 3" in message
    assert course.snapshot() == before


@pytest.mark.parametrize("too_few, enough", [("2", "3"), ("37%", "38%")])
def test_max_removals_lifts_the_removal_limit_if_it_is_large_enough(course, too_few, enough):
    import_roster(course, CLASS[3:], "--max-removals", too_few, expect=4)
    import_roster(course, CLASS[3:], "--max-removals", enough)
    assert course.members("cs101") == CLASS[3:]


def test_the_removal_limit_follows_its_setting(course):
    course("config", "set", "sync.max_removals", "0")
    import_roster(course, CLASS[1:], expect=4)


@pytest.mark.parametrize("text", ["", "login,name\n"])
def test_an_empty_roster_removes_nobody(course, text):
    course("config", "set", "sync.max_removals", "100%")
    course("group", "import", "cs101", course.file("empty.csv", text), expect=(2, 4))
    assert course.members("cs101") == CLASS


def test_an_address_of_another_domain_is_not_taken_for_a_login(empty):
    empty("config", "set", "lab.email_domains", "lab.example")
    roster = empty.file("roster.csv", "email\nada@lab.example\nghopper@other.example\n")
    assert "ghopper@other.example" in empty("group", "import", "cs101", roster).stderr
    assert empty.states() == {"ada": "active"}


def test_a_roster_over_50_mb_is_refused_whether_plain_or_packed(empty):
    plain, packed = empty.folder / "big.csv", empty.folder / "big.xlsx"
    filler = b" " * (51 << 20)
    plain.write_bytes(b"login\nada\n" + filler)
    with zipfile.ZipFile(CHECKOUT / "tests/data/rosters/banner_classlist.xlsx") as sample:
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as workbook:
            for name in sample.namelist():
                workbook.writestr(name, sample.read(name) + (filler if "worksheets/sheet" in name else b""))
    for roster in plain, packed:
        assert "limit of 50M" in empty("group", "import", "cs101", roster, expect=2).stderr
    assert empty.states() == {}


@pytest.mark.parametrize("values", [
    ("Registered", "Late Drop", "Admin Drop", "Drop - No Refund", "Drop with W", "Not Enrolled - Dropped"),
    ("", "Late Drop", "Not Enrolled - Dropped"),
    ("RE", "DD", "DC"),
])
def test_a_drop_in_other_words_admits_nobody(empty, values):
    rows = "".join(f"{login},{value}\n" for login, value in zip(CLASS, values))
    empty("group", "import", "cs101", "-", input="login,RSTS\n" + rows, expect=3)
    assert empty.members("cs101") == ["ada"]


def test_names_and_other_data_are_no_drops(empty):
    empty("group", "import", "cs101", "-", input="login,name,Advisor,Initials,Topic\n"
          "ada,Ada Drop,Jan Drop,RE,Drop shipping\nbob,B,Al Waldrop,DD,Dropout\n"
          "cy,C,X,JK,Backdrops\ndee,D,X,MB,\neve,E,X,TS,\n")
    assert empty.members("cs101") == CLASS[:5]


@pytest.mark.parametrize("header, value", [("Added From", "Waitlist"), ("Previous Status", "Waitlisted")])
def test_no_other_column_removes_someone_whose_status_is_enrolled(course, header, value):
    rows = "".join(f"{login},Enrolled,{value * (login == 'ada')}\n" for login in CLASS)
    course("group", "import", "cs101", "-", input=f"Login,Enrollment Status,{header}\n{rows}", expect=3)
    assert course.members("cs101") == CLASS


def test_former_teachers_are_no_staff(empty):
    empty("group", "import", "cs101", "-",
          input="login,Role\nada,Former Instructor\nbob,Past Teaching Assistant\ncy,Professor Emeritus\n"
          "dee,Instructor\n")
    assert [m["role"] for m in empty.json("group", "members", "cs101")] == ["member"] * 3 + ["staff"]
