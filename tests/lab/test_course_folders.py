"""A course's materials and hand-in place, and the dates between which they can be reached."""

import pytest

from support import ROOT, directory_person, members, set_up, wait_until
from support.faults import stop_guard
from support.terms import write_term

SHARED, DESK, OFFICE = "spark01", "spark02", "spark03"
COURSE = "/lab/share/cs101"
STORED = f"{ROOT}/terms/fall/cs101"


@pytest.fixture(scope="module")
def lab(make_module_lab):
    return set_up(make_module_lab(nodes=3, ldap=True), pools=["teaching", "desks", "offices"])


@pytest.fixture(scope="module")
def people(lab):
    """Two students, a member of staff, and someone from another course."""
    people = [directory_person(lab, login) for login in ("ada", "bob", "tam", "olga")]
    lab.directory.add_group("art", ["olga"])
    onboard(lab)
    return people


def onboard(lab, roster=("ada", "bob"), extra={}, **dates):
    courses = {
        "cs101": {"roster": roster, "staff": "tam", "pools": "teaching", **extra},
        "art": {"ldap": lab.directory.group_dn("art"), "pools": "teaching"},
    }
    return lab.sparklab("term", "onboard", write_term(lab, courses, **dates), "--yes")


def publish(client, server, path, text):
    """libnfs creates files with mode 0660, where a node's kernel would give 0644 or 0664."""
    client.write(f"{COURSE}/{path}", text)
    server.run(["chmod", "644", f"{STORED}/{path}"])


def check_roles(student, mate, staff, student_node, staff_node):
    name = f"from-{student_node}"
    as_student, as_staff = student.nfs(student_node), staff.nfs(staff_node)
    publish(as_staff, staff.lab.server, f"materials/{name}", "lecture 1")
    assert as_student.read(f"{COURSE}/materials/{name}") == "lecture 1"
    for folder in "materials", "hand-in", f"hand-in/{mate}":
        assert not as_student.can_write(f"{COURSE}/{folder}/forged")
    assert not as_student.can_write(f"{COURSE}/forged")

    as_student.write(f"{COURSE}/hand-in/{student}/{name}", "answer")
    assert as_staff.read(f"{COURSE}/hand-in/{student}/{name}") == "answer"
    assert {str(student), str(mate)} <= set(as_staff.list(f"{COURSE}/hand-in"))
    publish(as_staff, staff.lab.server, f"hand-in/{mate}/{name}", "marks")
    assert mate.nfs(SHARED).read(f"{COURSE}/hand-in/{mate}/{name}") == "marks"
    assert not as_student.can_read(f"{COURSE}/hand-in/{mate}/{name}")
    assert not as_student.can_list(f"{COURSE}/hand-in/{mate}")
    assert not as_student.can_list(f"{COURSE}/hand-in")


def test_on_a_shared_node_each_role_has_its_part_and_outsiders_have_none(lab, people):
    ada, bob, tam, olga = people
    check_roles(ada, bob, tam, SHARED, SHARED)
    assert olga.nfs(SHARED).can_list("/lab/share/art/materials")
    assert not olga.nfs(SHARED).can_list(f"{COURSE}/materials")
    assert not olga.nfs(SHARED).can_read(f"{COURSE}/materials/from-{SHARED}")


def test_the_same_holds_on_nodes_of_their_own_whatever_uid_is_claimed(lab, people):
    ada, bob, tam, _ = people
    onboard(lab, extra={"assign": "desks"})
    lab.sparklab("node", "assign", OFFICE, tam)
    check_roles(ada, bob, tam, DESK, OFFICE)
    for uid in bob.uid, tam.uid, 0:
        assert not lab.nfs(DESK, uid).can_list(f"{COURSE}/hand-in/bob")
        assert not lab.nfs(DESK, uid).can_write(f"{COURSE}/materials/forged")
    onboard(lab)
    assert not ada.can_log_in(DESK)


def test_a_student_who_drops_leaves_the_work_to_the_staff(lab, people):
    _, bob, tam, _ = people
    bob.nfs(SHARED).write(f"{COURSE}/hand-in/bob/essay", "text")
    onboard(lab, roster=["ada"])
    assert not bob.nfs(SHARED).can_read(f"{COURSE}/hand-in/bob/essay")
    assert tam.nfs(SHARED).read(f"{COURSE}/hand-in/bob/essay") == "text"
    onboard(lab)
    assert bob.nfs(SHARED).read(f"{COURSE}/hand-in/bob/essay") == "text"


def test_apply_closes_a_hand_in_folder_that_was_opened_and_follows_no_link(lab, people):
    ada, bob, _, _ = people
    stop_guard(lab.server)
    lab.server.run(f"mkdir -m 700 /srv/private && cd {STORED}/hand-in && chmod 777 ada"
                   " && mv bob bob.kept && ln -s /srv/private bob")
    assert bob.nfs(SHARED).can_list(f"{COURSE}/hand-in/ada")
    assert "symbolic link" in lab.sparklab("apply", "nfs1", expect=3).stdout
    assert lab.server.run("stat -c %u:%a /srv/private").lines == ["0:700"]
    assert not bob.nfs(SHARED).can_list(f"{COURSE}/hand-in/ada")
    lab.server.run(f"cd {STORED}/hand-in && rm bob && mv bob.kept bob")
    lab.sparklab("apply", "nfs1")


def on_server_as(person, command):
    """The lab's nodes mount nothing, and libnfs changes no modes."""
    become = ["setpriv", "--reuid", person.uid, "--regid", person.uid, "--init-groups"]
    return person.lab.server.run([*become, "sh", "-ec", f"cd {STORED}/hand-in/{person}; {command}"])


@pytest.mark.parametrize("change", ["chmod o+rx .", "chmod g-rx .", "setfacl -m u:bob:rwx,d:u:bob:rwx ."])
def test_what_a_student_does_to_a_hand_in_folder_is_undone_at_once(lab, people, change):
    ada, bob, tam, _ = people
    look = ["getfacl", "-n", f"{STORED}/hand-in/ada"]
    before = lab.server.run(look).lines
    on_server_as(ada, change)
    wait_until(lambda: lab.server.run(look).lines == before)
    assert tam.nfs(SHARED).can_list(f"{COURSE}/hand-in/ada") and not bob.nfs(SHARED).can_list(f"{COURSE}/hand-in/ada")


def test_a_student_who_keeps_opening_it_stops_neither_the_guard_nor_the_course(lab, people):
    ada, bob, _, _ = people
    become = f"setpriv --reuid {ada.uid} --regid {ada.uid} --clear-groups"
    loop = f"{become} perl -e 'chmod 0777, qq({STORED}/hand-in/ada) until -e qq(/run/enough)'"
    with lab.server.spawn(loop) as opener:
        lab.sparklab("apply", "nfs1")
        lab.server.run("touch /run/enough")
        opener.wait().expect(0)
    wait_until(lambda: not bob.nfs(SHARED).can_list(f"{COURSE}/hand-in/ada"))
    assert bob.nfs(SHARED).can_list(COURSE)


def test_after_an_apply_the_staff_read_all_that_was_handed_in(lab, people):
    ada, _, tam, _ = people
    lab.server.run("install -m 600 /dev/null /srv/root-only")
    on_server_as(ada, f"""mkdir -p work/closed; cd work
        for file in private own-group denied closed/inner; do echo answer >$file; done
        chmod 600 private closed/inner; chgrp {ada.uid} own-group; chmod 640 own-group; setfacl -m u:{tam.uid}:0 denied
        chmod 0 closed; ln -s /srv/root-only link; mkfifo pipe""")
    files = [f"{COURSE}/hand-in/ada/work/{name}" for name in ("private", "own-group", "denied", "closed/inner")]
    assert not tam.nfs(SHARED).can_read(files[0])
    assert "the staff can read" in lab.sparklab("plan", "--check", "--verbose", expect=3).stdout
    lab.sparklab("apply")
    assert [tam.nfs(SHARED).read(file) for file in files] == ["answer\n"] * len(files)
    assert lab.server.run("stat -c %g:%a /srv/root-only").lines == ["0:600"]
    lab.sparklab("plan", "--check")


def test_no_grant_lets_students_reach_each_others_work(lab, people):
    ada, bob, _, olga = people
    for whom in ["--group", "cs101"], ["--group", "everyone"], ["--user", bob]:
        assert "--staff" in lab.sparklab("export", "grant", "cs101", *whom, "--rw", expect=4).stderr
    lab.sparklab("group", "add", "markers", "--no-apply")
    lab.sparklab("group", "add-member", "markers", bob, olga, "--no-apply")
    lab.sparklab("export", "grant", "cs101", "--group", "markers", "--rw")
    assert olga.nfs(SHARED).can_list(f"{COURSE}/hand-in/ada") and not bob.nfs(SHARED).can_list(f"{COURSE}/hand-in/ada")
    assert bob.nfs(SHARED).can_write(f"{COURSE}/hand-in/bob/still-mine")
    lab.sparklab("group", "remove", "markers")


def test_a_member_whose_status_is_unknown_is_found_in_the_directory_and_stays(lab, people):
    for status, exit_status in ("Enrolled", 0), ("Pending", 3):
        roster = lab.file("chess.csv", f"Email,Status\nada@lab.example,Enrolled\nbob@lab.example,{status}\n")
        lab.sparklab("group", "import", "chess", roster, "--no-apply", expect=exit_status)
        assert members(lab, "chess") == ["ada", "bob"]
    lab.sparklab("group", "remove", "chess")


def test_an_address_of_another_domain_is_not_taken_for_the_local_person(lab, people):
    lab.sparklab("config", "set", "lab.email_domains", "lab.example")
    roster = lab.file("club.csv", "Email\nada@lab.example\nolga@other.example\n")
    assert "olga@other.example" in lab.sparklab("group", "import", "club", roster, "--no-apply").stderr
    assert members(lab, "club") == ["ada"]
    lab.sparklab("group", "remove", "club")


def test_a_newcomer_with_a_login_that_was_freed_gets_none_of_the_old_work(lab, people):
    first = directory_person(lab, "kim")
    onboard(lab, roster=["ada", "bob", "kim"])
    first.nfs(SHARED).write(f"{COURSE}/hand-in/kim/essay", "mine")
    lab.directory.rename("kim", "kim-lee")
    second = directory_person(lab, "kim2")
    lab.directory.rename("kim2", "kim")
    onboard(lab, roster=["ada", "bob", "kim"])
    assert second.nfs(SHARED).list(f"{COURSE}/hand-in/kim") == []
    assert lab.server.run(f"grep -l mine {STORED}/hand-in/*/essay | wc -l").lines == ["1"]
    onboard(lab)


def test_logins_and_files_open_and_close_with_the_terms_dates(lab, people):
    ada = people[0]

    def has_access():
        lab.sparklab("sync")
        reached = {ada.can_log_in(SHARED), ada.nfs(SHARED).can_list(f"{COURSE}/materials")}
        return reached == {True} if len(reached) == 1 else pytest.fail("only one of the two is open")

    def term_is(state):
        return lab.sparklab("term", "list", "--json").json[0]["state"] == state

    onboard(lab, start="+1d")
    assert not has_access()
    onboard(lab, start="+2s")
    wait_until(lambda: term_is("running"))
    assert has_access()
    onboard(lab, end="+2s")
    wait_until(lambda: term_is("ended"))
    assert not has_access()
    onboard(lab)


def test_after_the_close_no_sync_brings_members_back_and_the_work_can_be_exported_again(lab, people):
    ada, bob, tam, _ = people
    ada.nfs(SHARED).write(f"{COURSE}/hand-in/ada/final", "answer")
    lab.sparklab("term", "close", "fall", "--yes")
    lab.sparklab("sync")
    assert members(lab, "art") == []

    lab.sparklab("user", "add", tam)
    lab.sparklab("export", "add", "cs101-fall", "--path", STORED)
    lab.sparklab("export", "grant", "cs101-fall", "--user", tam, "--rw")
    lab.sparklab("node", "assign", OFFICE, tam)
    assert tam.nfs(OFFICE).read("/lab/share/cs101-fall/hand-in/ada/final") == "answer"

    lab.sparklab("user", "add", ada, bob)
    lab.sparklab("export", "grant", "cs101-fall", "--user", bob, "--rw", expect=4)
    lab.sparklab("group", "add", "cs102", "--pool", "teaching", "--no-apply")
    lab.sparklab("group", "add-member", "cs102", ada, bob, "--no-apply")
    lab.sparklab("export", "grant", "cs101-fall", "--group", "cs102", "--rw")
    assert [student.nfs(SHARED).can_read("/lab/share/cs101-fall/hand-in/ada/final")
            for student in (ada, bob)] == [True, False]
