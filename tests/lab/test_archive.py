"""Archiving, restoring and purging homes, and all that may go wrong on the way."""

import itertools
from types import SimpleNamespace

import pytest

from support import ROOT, journal, set_up, states, wait_until
from support.faults import seeded, size
from support.homes import executor_killed, fill_home, fingerprint

numbers = itertools.count()


@pytest.fixture(scope="module")
def lab(make_module_lab):
    return set_up(make_module_lab(nodes=0))


def show(lab, user):
    return lab.sparklab("user", "show", user.login, "--json").json


@pytest.fixture
def user(lab):
    """Someone who has left, with a home full of files."""
    user = SimpleNamespace(login=f"leaver{next(numbers)}")
    lab.sparklab("user", "add", user.login)
    user.uid, user.home = show(lab, user)["uid"], f"{ROOT}/home/{user.login}"
    fill_home(lab.server, user.home, user.uid)
    user.files = fingerprint(lab.server, user.home)
    lab.sparklab("user", "remove", user.login, "--no-apply")
    return user


@pytest.fixture
def wrap_tar(lab):
    """Has the server run some shell just before tar unpacks anything."""
    def wrap(script):
        lab.server.write("/usr/sbin/tar", f"""#!/bin/bash
            if [[ " $* " == *' --extract '* ]]; then {script}; fi
            exec /usr/bin/tar "$@"
        """, 0o755)

    yield wrap
    lab.server.run("rm -f /usr/sbin/tar")


def traces(lab, user):
    """All that the server has of the user, in the homes and the archives."""
    patterns = f"{ROOT}/home/{user.login} {ROOT}/home/.*{user.uid} {ROOT}/archive/{user.uid}.*"
    return lab.server.run(f"ls -d {patterns}", check=False).lines


def test_an_archive_is_a_plain_tar_with_a_checksum_and_restores_the_same_home(lab, user):
    lab.server.run(["perl", "-MIO::Socket::UNIX", "-e", "IO::Socket::UNIX->new(Local => $ARGV[0], Listen => 1) or die",
                    f"{user.home}/agent.socket"])
    lab.sparklab("user", "archive", user.login, "--dry-run")
    assert traces(lab, user) == [user.home]

    lab.sparklab("user", "archive", user.login)
    archive = show(lab, user)["archive"]
    lab.sparklab("apply")
    assert traces(lab, user) == [archive, f"{archive}.sha256"]
    lab.server.run(f"cd {ROOT}/archive && sha256sum -c {archive}.sha256 && tar -tf {archive} ./work/sparse")
    assert lab.server.run(["stat", "-c", "%U:%a", archive]).lines == ["root:600"]
    assert lab.sparklab("user", "archive", user.login, "--json").json["changes"] == []

    assert "user restore" in lab.sparklab("user", "add", user.login).stderr
    assert not lab.server.exists(user.home)
    lab.sparklab("user", "restore", "--due")
    assert states(lab)[user.login] == "active" and traces(lab, user) == [user.home]
    assert fingerprint(lab.server, user.home) == user.files
    assert lab.server.run(["stat", "-c", "%u:%a", user.home]).lines == [f"{user.uid}:700"]

    for step in "archive", "purge":
        assert "user remove" in lab.sparklab("user", step, user.login, "--yes", expect=4).stderr


def test_a_sync_takes_an_archived_account_off_the_server_and_a_restore_brings_it_back(lab, user):
    def is_known():
        lab.sparklab("plan", "--check")
        return lab.server.run(["getent", "passwd", user.login], check=False).ok

    lab.sparklab("user", "archive", user.login)
    lab.sparklab("sync")
    assert not is_known()
    lab.sparklab("user", "restore", user.login)
    assert is_known() and fingerprint(lab.server, user.home) == user.files
    assert lab.server.run(["stat", "-c", "%u", user.home]).lines == ["0"]


@pytest.mark.parametrize("meddling, complaint", [
    ("printf X | dd of=work/sparse bs=1M seek=700 conv=notrunc status=none; touch -r work/pipe work/sparse", "differs"),
    ("setfacl -m u:4242:rw work/weights.bin", "ACL"),
    ("mv work/deep work/was; ln -s /etc work/deep", "differs"),
], ids=["bytes", "acl", "link"])
def test_a_home_that_its_archive_does_not_match_is_kept(lab, user, wrap_tar, meddling, complaint):
    lab.server.run(f"touch -r {user.home}/work/pipe {user.home}/work/sparse")
    wrap_tar(f"(cd {user.home}; {meddling})")
    assert complaint in lab.sparklab("user", "archive", user.login, expect=1).stderr
    assert states(lab)[user.login] == "removed" and traces(lab, user) == [user.home]


def test_a_command_that_is_killed_is_finished_by_the_next(lab, user, wrap_tar):
    wrap_tar("echo >>/run/packed; until [[ -e /run/go-on ]]; do sleep 0.05; done")
    with lab.ctl.spawn(lab.sparklab_argv("user", "archive", user.login)):
        wait_until(lambda: lab.server.exists("/run/packed"))
        assert "another sparklab" in lab.sparklab("user", "purge", user.login, "--yes", expect=4).stderr
    assert fingerprint(lab.server, user.home) == user.files
    lab.server.run("touch /run/go-on")
    lab.sparklab("user", "archive", user.login)
    assert not lab.server.exists(user.home) and lab.server.read("/run/packed") == "\n", "it is packed once"
    lab.sparklab("user", "restore", user.login)
    assert fingerprint(lab.server, user.home) == user.files


def test_an_executor_that_is_killed_loses_nothing(lab, user):
    """Archiving runs 17 programs. $SPARKLAB_KILLS says at how many of them."""
    for point in seeded("executor").sample(range(1, 18), min(17, size("SPARKLAB_KILLS", 4))):
        with executor_killed(lab.server, user, point) as was_killed:
            lab.sparklab("user", "archive", user.login, expect=1)
            assert was_killed()
        lab.sparklab("user", "archive", user.login)
        archive = show(lab, user)["archive"]
        assert traces(lab, user) == [archive, f"{archive}.sha256"]

        with executor_killed(lab.server, user, point // 2 + 1):
            lab.sparklab("user", "restore", user.login, expect=(0, 1))
        said = lab.sparklab("user", "restore", user.login).stderr
        assert fingerprint(lab.server, user.home) == user.files
        assert not lab.server.exists(archive) or f"{archive} is still there" in said
        lab.server.run(["rm", "-f", archive, f"{archive}.sha256"])


def test_someone_who_comes_back_while_the_home_is_packed_keeps_it(lab, user, wrap_tar):
    wrap_tar("touch /run/waiting; until [[ -e /run/is-back ]]; do sleep 0.05; done")
    with lab.ctl.spawn(lab.sparklab_argv("user", "archive", user.login)) as archiving:
        wait_until(lambda: lab.server.exists("/run/waiting"))
        lab.sparklab("user", "add", user.login, "--no-apply")
        lab.server.run("touch /run/is-back")
        assert "came back" in archiving.wait().expect(4).stderr
    assert states(lab)[user.login] == "active"
    assert fingerprint(lab.server, user.home) == user.files


def test_a_full_archive_disk_loses_nothing(lab, user):
    lab.server.run("mkdir /srv/small && mount -t tmpfs -o size=64k,mode=700 small /srv/small")
    lab.sparklab("config", "set", "archive.folder", "/srv/small", "--no-apply")
    try:
        assert "No space" in lab.sparklab("user", "archive", user.login, expect=1).stderr
    finally:
        lab.sparklab("config", "set", "archive.folder", "", "--no-apply")
    assert lab.server.run("ls /srv/small").lines == []
    assert fingerprint(lab.server, user.home) == user.files


def test_a_damaged_archive_is_not_restored_and_is_kept(lab, user):
    lab.sparklab("user", "archive", user.login)
    archive = show(lab, user)["archive"]
    lab.server.append(archive, "x")
    assert "damaged" in lab.sparklab("user", "restore", user.login, expect=1).stderr
    assert states(lab)[user.login] == "archived" and traces(lab, user) == [archive, f"{archive}.sha256"]


def test_a_folder_in_the_homes_place_does_not_pass_for_the_restored_home(lab, user):
    lab.sparklab("user", "archive", user.login)
    archive = show(lab, user)["archive"]
    lab.server.run(f"install -d -m 700 -g {user.uid} {user.home}")
    assert "differs from the archive" in lab.sparklab("user", "restore", user.login, expect=1).stderr
    assert states(lab)[user.login] == "archived" and lab.server.exists(archive)
    lab.server.run(["rmdir", user.home])
    lab.sparklab("user", "restore", user.login)
    assert fingerprint(lab.server, user.home) == user.files


def test_a_second_restore_names_the_archive_that_the_first_has_left(lab, user):
    lab.sparklab("user", "archive", user.login)
    archive = show(lab, user)["archive"]
    lab.sparklab("user", "restore", user.login)
    assert "still there" not in lab.sparklab("user", "restore", user.login).stderr
    lab.server.run(["touch", archive])
    assert f"{archive} is still there" in lab.sparklab("user", "restore", user.login).stderr
    assert lab.server.exists(archive)


def test_a_purge_needs_yes_is_blocked_by_a_hold_and_is_journalled(lab, user):
    lab.sparklab("user", "archive", user.login)
    assert "--yes" in lab.sparklab("user", "purge", user.login, expect=4).stderr
    lab.sparklab("user", "hold", user.login)
    assert "hold" in lab.sparklab("user", "purge", user.login, "--yes", expect=4).stderr
    lab.sparklab("config", "set", "archive.keep_days", "0")
    assert user.login not in lab.sparklab("user", "list", "--due", "purge").stdout.split()
    assert len(traces(lab, user)) == 2

    lab.sparklab("user", "unhold", user.login)
    assert user.login in lab.sparklab("user", "list", "--due", "purge").stdout.split()
    lab.sparklab("user", "purge", user.login, "--yes", "--reason", "asked for it")
    assert traces(lab, user) == [] and states(lab)[user.login] == "purged"
    entries = [(entry["action"], entry["subject"], entry["reason"]) for entry in journal(lab)]
    assert ("user.purge", user.login, "asked for it") in entries
    lab.sparklab("user", "restore", user.login, expect=4)


def test_a_purge_stays_inside_the_home(lab, user):
    lab.server.write("/srv/precious/data", "keep")
    lab.server.run(f"ln -s /srv/precious {user.home}/link && mount --bind /srv/precious {user.home}/empty")
    assert "mounted" in lab.sparklab("user", "purge", user.login, "--yes", expect=1).stderr
    lab.server.run(f"umount {user.home}/empty")
    lab.sparklab("user", "purge", user.login, "--yes")
    assert traces(lab, user) == [] and lab.server.read("/srv/precious/data") == "keep"

    lab.sparklab("user", "add", user.login)
    assert show(lab, user)["uid"] == user.uid and lab.server.run(["ls", user.home]).lines == []


def test_a_purge_spares_the_archive_of_another_labs_user_with_the_same_uid(lab, user):
    lab.sparklab("user", "archive", user.login)
    stem, lab_mark, *_ = show(lab, user)["archive"].rsplit(".", 3)
    theirs, earlier = f"{stem}.0000beef.tar.zst", f"{stem}0.{lab_mark}.tar.zst"
    lab.server.run(["touch", theirs, earlier])
    lab.sparklab("user", "purge", user.login, "--yes")
    assert traces(lab, user) == [theirs]


def test_an_archive_disk_that_is_not_mounted_is_neither_written_to_nor_taken_for_purged(lab, user):
    mount = "mount --bind /srv/disk /srv/cold"
    lab.server.run(f"mkdir -m 700 /srv/disk /srv/cold && {mount}")
    lab.sparklab("user", "add", "next")
    lab.sparklab("user", "remove", "next", "--no-apply")
    lab.sparklab("config", "set", "archive.folder", "/srv/cold", "--no-apply")
    try:
        lab.sparklab("user", "archive", user.login)
        lab.server.run("umount /srv/cold")
        assert "mounted" in lab.sparklab("user", "archive", "next", expect=1).stderr
        for _ in range(2):
            assert "mounted" in lab.sparklab("user", "purge", user.login, "--yes", expect=1).stderr
        assert lab.server.run("ls -A /srv/cold").lines == [] and states(lab)[user.login] == "archived"
        lab.server.run(mount)
        lab.sparklab("user", "purge", user.login, "--yes")
        assert lab.server.run("ls /srv/disk").lines == []
    finally:
        lab.sparklab("config", "set", "archive.folder", "", "--no-apply")


def test_a_restore_brings_back_what_a_purge_that_was_cut_off_has_left(lab, user):
    lab.server.write("/usr/sbin/rm", """#!/bin/bash
        [[ ! -e ${!#}/original ]] && exec /usr/bin/rm "$@"
    """, 0o755)
    try:
        lab.sparklab("user", "purge", user.login, "--yes", expect=1)
    finally:
        lab.server.run("/usr/bin/rm /usr/sbin/rm")
    assert not lab.server.exists(user.home)
    assert "may be gone" in lab.sparklab("user", "restore", user.login).stderr
    assert traces(lab, user) == [user.home] and fingerprint(lab.server, user.home) == user.files


def test_a_folder_of_roots_is_not_given_to_a_user_of_its_name_nor_purged_with_them(lab):
    folder = f"{ROOT}/home/dumps"
    lab.server.write(f"{folder}/payroll", "secret")
    assert "move it away" in lab.sparklab("user", "add", "dumps", "--strict", expect=3).stdout
    lab.sparklab("user", "remove", "dumps")
    assert "left alone" in lab.sparklab("user", "purge", "dumps", "--yes", expect=1).stderr
    assert lab.server.run(f"stat -c %u:%g {folder}; cat {folder}/payroll").lines == ["0:0", "secret"]
