"""Snapshots as copies, on a filesystem without reflinks. tests/vm has XFS and ZFS."""

import itertools
import json
import time
from types import SimpleNamespace

import pytest

from support import ROOT, add_server, journal, set_up, wait_until
from support.homes import fill_home, fingerprint
from support.snapshots import PROGRAM, as_owner, contents, killed_runs, listed, restore, take, timer, versions
from support.terminal import converse

STORE = f"{ROOT}/.sparklab-snapshots"
HOUR, DAY = 3600, 86400
numbers = itertools.count()


@pytest.fixture(scope="module")
def lab(make_module_lab):
    return set_up(make_module_lab(nodes=1))


def new_user(lab):
    login = f"writer{next(numbers)}"
    lab.sparklab("user", "add", login)
    uid = lab.sparklab("user", "show", login, "--json").json["uid"]
    return SimpleNamespace(login=login, uid=uid, home=f"{ROOT}/home/{login}",
                           run=lambda script: as_owner(lab.server, login, script),
                           take=lambda: take(lab, "--home", login)[0],
                           snapshots=lambda: listed(lab, "--home", login))


@pytest.fixture
def user(lab):
    return new_user(lab)


def error(result):
    return result["error"]["code"], result["error"]["message"]


def test_deleted_files_of_every_kind_come_back_whole(lab, user):
    fill_home(lab.server, user.home, user.uid)
    before = fingerprint(lab.server, user.home)
    timer(lab.server)
    user.run("touch unrelated")
    timer(lab.server)
    lab.server.run(f"cd {user.home} && rm -rf -- *")
    timer(lab.server)

    for name in "work", "empty", "odd names", "sealed":
        assert restore(lab, user.login, name)["restored_to"] == name
    assert fingerprint(lab.server, user.home) == before
    assert lab.nfs(lab.nodes[0], user.uid).read(f"/lab/home/{user.login}/odd names/-rf") == "x\n"
    assert any(entry["action"] == "snapshot.restore" and entry["detail"].startswith("sealed as of ")
               for entry in lab.sparklab("audit", "log", "--json").json)


def test_only_a_folder_that_has_changed_gets_a_snapshot_and_only_its_changes_take_room(lab, user):
    user.run("mkdir a b; echo one >a/x; echo two >b/x; touch -r a/x b/x; head -c 1M /dev/urandom >a/big")
    wait_until(lambda: not user.take()["new"])
    first = user.snapshots()[-1]

    # The two files x look alike, and neither has a new ctime.
    user.run("mv a c; mv b a")
    assert user.take()["new"]
    second = user.snapshots()[-1]
    assert contents(lab.server, second["path"]) == contents(lab.server, user.home)
    assert len(set(lab.server.run(["stat", "-c%i", f"{first['path']}/a/big", f"{second['path']}/c/big"]).lines)) == 1

    user.run("touch -r a/x stamp; echo owt >a/x; touch -r stamp a/x")
    user.take()
    assert lab.server.read(f"{user.snapshots()[-1]['path']}/a/x") == "owt\n"
    assert lab.server.read(f"{second['path']}/a/x") == "two\n"


def test_all_folders_are_taken_and_listed_at_once(lab, user):
    other = new_user(lab)
    taken = {row["subject"]: row for row in take(lab)}
    assert taken[user.login]["new"] and taken[other.login]["new"]
    assert {row["id"] for row in taken.values()} <= {row["id"] for row in listed(lab)}
    assert "snapshots taken just now" in lab.sparklab("status").lines

    lab.sparklab("user", "add", *(f"crowd{number}" for number in range(60)))
    for verb in "take", "list":
        shown = converse(lab, ["snapshot", verb], []).stderr
        assert "crowd" in shown and shown.count("\n") < 10, shown


def test_versions_are_the_distinct_ones_and_a_restore_overwrites_nothing(lab, user):
    times = []
    for script in ("mkdir -m 700 paper; echo one >paper/text", "touch other", "chmod 600 paper/text",
                   "touch -r paper/text other; echo two >paper/text; touch -r other paper/text",
                   "echo three >paper/text"):
        user.run(script)
        times.append(user.take())
    found = versions(lab, user.login, "paper/text")
    assert [(row["id"], row["state"], row["bytes"]) for row in found] == [
        (times[0]["id"], "earlier", 4), (times[3]["id"], "earlier", 4), (times[4]["id"], "current", 6)]
    assert found[0]["last_seen"] == times[2]["time"]

    beside = [restore(lab, user.login, f"/lab/home/{user.login}/paper/text")["restored_to"] for _ in range(2)]
    assert beside[0].startswith("paper/text.restored-") and beside[1] == f"{beside[0]}-2"
    restore(lab, user.login, "paper/text", "--at", times[1]["time"], "--to", "first")
    assert user.run(f"cat paper/text {beside[0]} first").lines == ["three", "two", "one"]
    assert "exists" in error(restore(lab, user.login, "paper/text", "--to", "first", expect=1))[1]

    user.run("rm -r paper")
    assert {row["state"] for row in versions(lab, user.login, "paper/text")} == {"deleted"}
    assert versions(lab, user.login, ".")[-1]["gone"] == ["paper"]
    assert restore(lab, user.login, "paper/text", "--dry-run")["restored_to"] is None
    restore(lab, user.login, "paper/text", "--at", times[0]["id"])
    assert user.run("stat -c %a paper; ls -A paper; cat paper/text").lines == ["700", "text", "one"]


@pytest.mark.parametrize("words, code", [
    (["../admin"], "bad-value"), (["/etc/passwd"], "bad-value"), (["nothing"], "unknown-record"),
    ([".profile", "--to", "."], "bad-value"), ([".profile", "--at", "2001-01-01"], "unknown-record"),
    ([".profile", "--at", "soon"], "bad-value"), ([".profile", "--export", "x"], "usage")])
def test_a_bad_request_is_refused_with_its_cause(lab, words, code):
    lab.sparklab("user", "add", "asker")
    take(lab, "--home", "asker")
    assert error(restore(lab, "asker", *words, expect=2))[0] == code


def test_no_link_leads_a_snapshot_or_a_restore_out_of_the_home(lab, user):
    other = new_user(lab)
    other.run("echo secret >file")
    user.run(f"mkdir folder; echo mine >folder/note; ln -s {other.home} link")
    user.take()
    assert error(restore(lab, user.login, "link/file", expect=2))[0] == "unknown-record"

    before = contents(lab.server, other.home)
    user.run(f"rm -r folder; ln -s {other.home} folder")
    assert "no folder" in error(restore(lab, user.login, "folder/note", expect=1))[1]
    assert contents(lab.server, other.home) == before


def test_nobody_reads_a_snapshot_over_nfs_and_a_restore_reopens_nothing(lab, user):
    mate = new_user(lab)
    lab.sparklab("export", "add", "team", "--kind", "project")
    for person in user, mate:
        lab.sparklab("export", "grant", "team", "--user", person.login, "--rw")
    ours, theirs = (lab.nfs(lab.nodes[0], person.uid) for person in (user, mate))
    ours.write("/lab/share/team/plan", "open\n")
    assert theirs.read("/lab/share/team/plan") == "open\n"
    timer(lab.server)
    lab.server.run(f"cd {ROOT}/share/team && echo closed >plan && chmod 600 plan")

    snapshot, = listed(lab, "--export", "team")
    assert lab.server.read(f"{snapshot['path']}/plan") == "open\n"
    assert not theirs.can_read(f"{lab.server.storage_address}:{snapshot['path']}/plan")
    place = lab.sparklab("snapshot", "restore", "--export", "team", "plan", "--json").json["restored_to"]
    assert ours.read(f"/lab/share/team/{place}") == "open\n"
    assert not theirs.can_read(f"/lab/share/team/{place}")


def test_datasets_and_other_mounts_are_left_out(lab, user):
    lab.sparklab("export", "add", "images")
    lab.server.run(f"mkdir -p /srv/scratch {user.home}/scratch && touch /srv/scratch/junk && "
                   f"mount --bind /srv/scratch {user.home}/scratch")
    timer(lab.server)
    lab.server.run(["umount", f"{user.home}/scratch"])
    assert lab.server.run(["ls", "-A", f"{user.snapshots()[-1]['path']}/scratch"]).lines == []
    assert listed(lab, "--export", "images") == []
    assert take(lab, "--export", "images")[0]["new"]


def test_what_cannot_be_copied_costs_only_itself_and_stays_reported(lab, user):
    user.run("echo kept >file; perl -e 'mkdir q(d) x 250 and chdir q(d) x 250 or die for 1 .. 40'")
    wait_until(lambda: lab.server.run(f"find {user.home} -newerct '1 second ago' -print -quit").stdout == "")
    for _ in range(2):
        assert "nested too deeply" in lab.sparklab("snapshot", "take", "--home", user.login, expect=1).stderr
    user.run("rm -r file ddd*")
    restore(lab, user.login, ".", "--to", "back")
    assert user.run("cat back/file; rm -r back").stdout == "kept\n"


def test_a_restored_file_gains_no_acl_and_is_its_persons_after_a_change_of_owner(lab, user):
    project = user.take()["id"].split("-")[0]
    lab.server.run(f"setfacl -dm u:4242:rwx {STORE}/{project}")
    lab.server.run(f"cd {user.home} && echo mine >file && chown 4243 . file")
    any_owner = f"sed 's/\t{user.uid}\t1$/\t0\t1/' {PROGRAM.replace('main.pl', 'list')}"
    lab.server.run(f"{any_owner} | perl {PROGRAM} take {project}")
    lab.server.run(f"cd {user.home} && chown {user.uid} . && rm file")
    restore(lab, user.login, "file")
    assert user.run("stat -c %u file; getfacl -s file").lines == [str(user.uid)]


def with_history(lab, user, ages):
    """Gives the home snapshots that are so many seconds older than a noon, and gives their times."""
    noon = int(time.time()) // DAY * DAY - DAY // 2
    project, first = user.take()["id"].split("-")
    times = sorted(noon - age for age in ages)
    lab.server.run(f"cd {STORE}/{project} && for t in {' '.join(map(str, times))}; "
                   f"do cp -al {first} $t; done && rm -r {first}")
    return noon


def ages(user, noon):
    return sorted(noon - int(row["id"].split("-")[1]) for row in user.snapshots())


def test_they_are_kept_by_hour_day_and_month_and_all_under_a_hold(lab, user):
    wanted = {"snapshot.hours": "2", "snapshot.days": "3", "snapshot.months": "4", "lab.timezone": "UTC"}
    history = [0, HOUR - 60, HOUR, 2 * HOUR, DAY, DAY + HOUR, 100 * DAY, 100 * DAY + HOUR, 400 * DAY, 500 * DAY,
               600 * DAY, 700 * DAY]
    noon = with_history(lab, user, history)
    lab.sparklab("user", "hold", user.login)
    for key, value in wanted.items():
        lab.sparklab("config", "set", key, value)
    lab.sparklab("apply")
    timer(lab.server)
    assert [age for age in ages(user, noon) if age >= 0] == history
    refusal = lab.sparklab("snapshot", "remove", user.snapshots()[0]["id"], "--yes", "--json", expect=4).json
    assert error(refusal)[0] == "wrong-state"

    lab.server.run(["rm", "-rf", *(row["path"][:-6] for row in user.snapshots()[len(history):])])
    lab.sparklab("user", "unhold", user.login)
    lab.server.run(["perl", "-e", f"require '{PROGRAM.replace('main', 'library')}'; load('prune'); prune(folders())"])
    kept = ages(user, noon)
    # On the first of a month, yesterday is one of the four months.
    assert kept[:6] == [0, HOUR - 60, HOUR, DAY, 100 * DAY, 400 * DAY] and 600 * DAY not in kept
    for key in wanted:
        lab.sparklab("config", "set", key, "")


def test_removing_one_asks_and_a_purge_takes_all(lab, user):
    user.run("echo thesis >file")
    first = user.take()["id"]
    user.run("rm file")
    user.take()
    lab.sparklab("snapshot", "remove", first, expect=4)
    lab.sparklab("snapshot", "remove", first, "--dry-run")
    assert len(user.snapshots()) == 2
    lab.sparklab("snapshot", "remove", first, "--yes")
    assert len(user.snapshots()) == 1 and "snapshot.remove" in str(journal(lab))
    lab.sparklab("snapshot", "remove", first, "--yes", expect=2)

    lab.sparklab("user", "remove", user.login)
    lab.sparklab("user", "purge", user.login, "--yes")
    assert not lab.server.exists(f"{STORE}/{first.split('-')[0]}")


def test_a_kill_at_any_step_loses_nothing(lab, user):
    user.run("rm .[a-z]*; mkdir work; echo kept >work/kept; echo 0 >work/count")
    project = user.take()["id"].split("-")[0]
    states = [contents(lab.server, user.home)]

    def check():
        newest = contents(lab.server, lab.server.run(f"ls -d {STORE}/{project}/[0-9]*/files").lines[-1])
        assert newest in states and contents(lab.server, user.home) == states[-1]
        return newest

    kills = 0
    user.run("echo first >work/count")
    states.append(contents(lab.server, user.home))
    for is_killed in killed_runs(lab.server, "take", project):
        kills += is_killed
        newest = check()
        assert is_killed or newest == states[-1]
        user.run(f"echo {len(states)} >work/count")
        states.append(contents(lab.server, user.home))
    assert kills >= 5

    moment = user.take()["id"].split("-")[1]
    for is_killed in killed_runs(lab.server, "restore", project, moment, "work", "back", ""):
        kills += is_killed
        if lab.server.exists(f"{user.home}/back"):
            assert contents(lab.server, f"{user.home}/back") == contents(lab.server, f"{user.home}/work")
            user.run("rm -r back")
    assert kills >= 15
    check()


def test_folders_count_as_room_and_a_full_disk_is_looked_at_again(make_lab):
    lab = make_lab(nodes=0)
    lab.server.run(f"mkdir -p {ROOT} && mount -t tmpfs -o size=10m,mode=755 lab {ROOT}")
    lab.sparklab("init")
    add_server(lab)
    user = new_user(lab)
    user.run("rm .[a-z]*; mkdir $(seq 10)")
    user.take()
    lab.server.run(f"cat /dev/zero >{ROOT}/ballast; printf '{ROOT}\\t0\\n' >/run/sparklab-snapshots/room")
    timer(lab.server, "room")
    assert user.snapshots() == []


def test_the_largest_consumer_gives_way_to_live_files_and_a_held_one_does_not(make_lab):
    lab = make_lab(nodes=0)
    lab.server.run(f"mkdir -p {ROOT} && mount -t tmpfs -o size=100m,mode=755 lab {ROOT}")
    lab.sparklab("init")
    assert "snapshots here are real copies" in str(add_server(lab))
    small, large, held = users = [new_user(lab) for _ in range(3)]
    lab.sparklab("user", "hold", held.login)
    for person, size in zip(users, (1, 12, 15)):
        person.run(f"head -c {size}M /dev/urandom >old")
        person.take()
        person.run("rm old")
    timer(lab.server)
    assert [len(person.snapshots()) for person in users] == [2, 2, 2]

    small.run("head -c 66M /dev/zero >live")
    timer(lab.server, "room")
    assert [len(person.snapshots()) for person in users] == [2, 1, 2]
    small.run("head -c 10M /dev/zero >>live")

    assert "it needs 76" in timer(lab.server, check=False).stderr
    assert restore(lab, small.login, "old")["restored_to"] == "old"
    lab.sparklab("config", "set", "notify.command", f"cat >>{lab.work}/told")
    for _ in range(2):
        lab.sparklab("sync")
    said = " ".join(lab.sparklab("status", "--json").json["warnings"])
    assert f"gave way: 1 of the home of {large.login}" in said and f"the home of {small.login}: it needs" in said
    assert 'sparklab_task_status{host="nfs1",task="snapshot"} 3' in lab.sparklab("metrics", "--offline").lines

    small.run("rm live")
    timer(lab.server)
    found = {row["check"]: row for row in lab.sparklab("doctor", "nfs1", "--json", expect=None).json}
    assert found["snapshots"]["status"] == found["backup"]["status"] == "warn"
    assert "gave way" in found["snapshots"]["detail"] and "no backup" in found["backup"]["detail"]
    assert "snapshots taken just now" in lab.sparklab("status").lines

    lab.server.run("sed -i 's/^good.*/good\t1000/' /var/lib/sparklab-host/results/snapshot")
    lab.sparklab("sync")
    lab.ctl.run(["sqlite3", "/var/lib/sparklab/records.db", "UPDATE job_results SET since = 1"])
    lab.sparklab("sync")
    told = [json.loads(line) for line in (lab.work / "told").read_text().splitlines()]
    assert [note["event"] for note in told if "job" in note] == [
        "job-failed", "snapshots-gave-way", "job-recovered", "job-late", "no-backup"]
