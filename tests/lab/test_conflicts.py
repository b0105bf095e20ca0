"""Renames in the directory, and logins and uids that disagree with the records."""

import pytest

from support import ROOT, Person, add_export, directory_person, journal, members, set_up, states
from support.health import sql
from support.homes import named_acl_entries

NODE = "spark01"


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = set_up(make_module_lab(nodes=1, ldap=True))
    directory_person(lab, "teacher")
    lab.sparklab("group", "add", "class", "--ldap", lab.directory.add_group("class", ["teacher"]))
    add_export(lab, "work", "--group", "class", "--rw")
    return lab


def join(lab, login, **attributes):
    person = directory_person(lab, login, **attributes)
    if not lab.directory.search(f"(memberUid={login})", "dn"):
        lab.directory.add_member("class", login)
    return person


def students(lab, *logins):
    """Each has a file "thesis" that holds their first login."""
    people = [join(lab, login) for login in logins]
    lab.sparklab("sync")
    for person in people:
        person.nfs(NODE).write(f"{person.home}/thesis", person.login)
    return people


def rename(person, login):
    person.lab.directory.rename(person.login, login)
    person.login = login


def recreate(person, **attributes):
    """The account is deleted, and one with the same login is made."""
    lab = person.lab
    lab.directory.delete(person.login)
    key = lab.new_key(f"{person}-again")
    return Person(lab, person.login, lab.directory.add_person(person.login, key=key, **attributes), key)


def thesis_of(person):
    return person.nfs(NODE).read(f"{person.home}/thesis")


def conflicts(lab):
    rows = lab.sparklab("directory", "conflicts", "--json").json
    return {row["user"]: row["kind"] for row in rows if not row["accepted"]}


def owner(host, path):
    return int(host.run(["stat", "-c", "%u", path]).stdout)


def test_a_rename_moves_the_home_and_the_old_login_inherits_nothing(lab):
    [first] = students(lab, "kim")
    lab.sparklab("quota", "set", "kim", "7G", "--no-apply")
    rename(first, "kimlee")
    lab.sparklab("sync")
    assert thesis_of(first) == "kim" and first.can_log_in(NODE)

    key = lab.new_key("second")
    second = Person(lab, "kim", lab.directory.add_person("kim", key=key), key)
    lab.directory.add_member("class", "kim")
    lab.sparklab("sync")
    assert second.can_log_in(NODE) and not lab.ssh("kim", NODE, key=first.key).ok
    assert "thesis" not in second.nfs(NODE).list(second.home)
    assert not second.nfs(NODE).can_list(first.home)
    quotas = {row["login"]: row["quota_bytes"] for row in lab.sparklab("user", "list", "--json").json}
    assert quotas["kimlee"] == 7 << 30 != quotas["kim"]
    assert ("user.rename", "kimlee") in [(row["action"], row["subject"]) for row in journal(lab)]


def test_logins_are_swapped_and_passed_along_in_one_sync(lab):
    people = a, b, c, d = students(lab, "ann", "bea", "cat", "dot")
    for person, login in (a, "spare"), (b, "ann"), (a, "bea"), (d, "eve"), (c, "dot"):
        rename(person, login)
    lab.sparklab("sync")
    assert [thesis_of(person) for person in people] == ["ann", "bea", "cat", "dot"]
    assert conflicts(lab) == {}


def test_someone_who_was_renamed_after_leaving_frees_the_login(lab):
    [gone] = students(lab, "max")
    lab.directory.remove_member("class", "max")
    lab.sparklab("sync")
    rename(gone, "max-alumnus")
    lab.directory.add_person("max")
    lab.sparklab("user", "add", "max", "--strict")
    assert owner(lab.nodes[0], "/scratch/max") == lab.directory.uids["max"]
    assert lab.server.read(f"{gone.stored_home}/thesis") == "max"
    assert not lab.server.exists(f"{ROOT}/home/max/thesis")


def test_a_reused_login_waits_for_a_decision_while_others_sync(lab):
    [old] = students(lab, "sam")
    new = recreate(old)
    join(lab, "bystander")
    assert "user resolve sam" in lab.sparklab("sync").stderr
    assert conflicts(lab) == {"sam": "login"} and "bystander" in members(lab, "class")
    assert not new.can_log_in(NODE)
    assert "--same-person --reown" in lab.sparklab("user", "resolve", "sam", expect=2).stderr

    lab.sparklab("user", "resolve", "sam", "--someone-else")
    lab.sparklab("sync")
    assert new.can_log_in(NODE) and "thesis" not in new.nfs(NODE).list(new.home)
    assert lab.server.read(f"{ROOT}/home/sam-{old.uid}/thesis") == "sam"
    assert conflicts(lab) == {}


def test_an_account_that_was_made_again_gets_its_files_back(lab):
    [old] = students(lab, "joy")
    new = recreate(old)
    lab.sparklab("sync")
    lab.sparklab("user", "resolve", "joy", "--same-person", "--reown", "--dry-run")
    assert owner(lab.server, f"{old.stored_home}/thesis") == old.uid
    lab.sparklab("user", "resolve", "joy", "--same-person", "--reown")
    lab.sparklab("sync")
    assert thesis_of(new) == "joy" and new.can_log_in(NODE)
    assert lab.sparklab("user", "resolve", "joy", "--same-person", "--reown", "--json").json["changes"] == []

    # The snapshot that came first has the old uid, which a restore does not bring back.
    first, = lab.sparklab("snapshot", "list", "--home", "joy", "--json").json
    assert owner(lab.server, f"{first['path']}/thesis") == old.uid
    lab.sparklab("snapshot", "restore", "--home", "joy", "thesis", "--to", "earlier")
    assert owner(lab.server, f"{new.stored_home}/earlier") == new.uid


def test_a_changed_uid_moves_the_files_only_when_asked_and_follows_no_link(lab):
    lee, other = students(lab, "lee", "other")
    for person in lee, other:
        person.nfs(NODE).write(f"/lab/share/work/{person}", "shared")
    lee.ssh(NODE, "touch /scratch/lee/cache").expect(0)
    link, outside, before = f"{lee.stored_home}/link", "/srv/outside", lee.uid
    lab.server.run(f"touch {outside}; ln -s {outside} {link}; chown -h {before} {outside} {link}")
    shared = {lab.server: f"{ROOT}/share/work/folder", lab.nodes[0]: "/scratch/lee/folder"}
    for host, path in shared.items():
        host.run(f"mkdir {path} && setfacl -bk {path} && setfacl -m u:{before}:rx,u:4242:r,d:u:{before}:rwx {path}")
    lab.directory.modify("lee", uidNumber=77001)
    assert "77001" in lab.sparklab("sync").stderr
    assert conflicts(lab) == {"lee": "new-uid"} and thesis_of(lee) == "lee"

    lab.sparklab("user", "resolve", "lee", "--reown", "--strict")
    lee.uid = 77001
    assert thesis_of(lee) == "lee" and lee.ssh(NODE, "test -O /scratch/lee/cache").ok
    paths = f"{ROOT}/share/work/lee", f"{ROOT}/share/work/other", link, outside
    assert [owner(lab.server, path) for path in paths] == [lee.uid, other.uid, lee.uid, before]
    for host, path in shared.items():
        assert named_acl_entries(host, path) == ["user:4242:r--", "user:77001:r-x", "default:user:77001:rwx"]
    assert conflicts(lab) == {}


def test_an_interrupted_change_of_uid_keeps_the_user_out_until_it_is_finished(lab):
    [ivy] = students(lab, "ivy")
    lab.directory.modify("ivy", uidNumber=77002)
    lab.server.stop("sshd")
    try:
        assert "again" in lab.sparklab("user", "resolve", "ivy", "--reown", expect=1).stderr
    finally:
        lab.server.start("sshd")
    assert "user resolve ivy --reown" in lab.sparklab("sync").stderr
    assert states(lab)["ivy"] == "suspended" and not ivy.can_log_in(NODE)

    sql(lab, "UPDATE servers SET homes_mount_point = '/srv/away'")
    assert "stay suspended" in lab.sparklab("user", "resolve", "ivy", "--reown", expect=1).stderr
    sql(lab, "UPDATE servers SET homes_mount_point = NULL")
    assert owner(lab.server, f"{ivy.stored_home}/thesis") == ivy.uid

    lab.sparklab("user", "resolve", "ivy", "--reown")
    ivy.uid = 77002
    assert thesis_of(ivy) == "ivy"


def test_two_people_with_one_uid_are_kept_apart(lab):
    [first] = students(lab, "one")
    second = join(lab, "two", uid=first.uid)
    lab.sparklab("sync")
    assert conflicts(lab) == {"one": "uid"} and not second.can_log_in(NODE)
    for choice in ["--same-person"], ["--someone-else", "--reown"]:
        lab.sparklab("user", "resolve", "two", *choice, expect=4)
    lab.sparklab("user", "resolve", "two", "--accept")
    assert "two" not in lab.sparklab("sync").stderr

    lab.directory.remove_member("class", "one")
    lab.directory.delete("one")
    lab.sparklab("sync")
    assert "--reown" in lab.sparklab("user", "resolve", "two", "--someone-else", expect=4).stderr
    lab.sparklab("user", "resolve", "two", "--someone-else", "--reown")
    lab.sparklab("sync")
    assert second.can_log_in(NODE)
    assert owner(lab.server, f"{first.stored_home}/thesis") != second.uid


def test_the_removal_limit_lists_everyone_and_does_not_spare_a_disabled_account(lab):
    logins = [f"many{number:02}" for number in range(20)]
    lab.directory.add_people(logins)
    lab.sparklab("group", "add", "many", "--ldap", lab.directory.add_group("many", logins), "--no-apply")
    lab.sparklab("sync", "--no-apply")
    lab.directory.remove_member("many", *logins[:15])
    lab.directory.lock("many00")
    lab.directory.modify("many01", uidNumber=0, nsAccountLock="TRUE")
    refusal = lab.sparklab("sync", "--no-apply", expect=4).stderr
    assert " ".join(logins[:15]) in refusal and "--max-removals 15" in refusal
    assert [states(lab)[login] for login in logins[:3]] == ["suspended", "suspended", "active"]
