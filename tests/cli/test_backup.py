"""db backup, restore and check, without hosts. tests/lab/test_recovery.py has those with hosts."""

import contextlib
import json
import os
import shutil
import sqlite3
import zipfile

import pytest
from support import PROGRAM, run, wait_until
from support.process import Process


@pytest.fixture(scope="module")
def original(module_small):
    """A small lab and its backup. Tests change neither."""
    records = module_small
    records("user", "passwd", "ada", input="a long secret\n")
    records("config", "set", "ssh.timeout", "77")
    records.backup = records.folder / "lab.zip"
    records("db", "backup", records.backup)
    return records


@pytest.fixture
def copy(original, empty):
    """A controller that was set up with `init`, and then restored."""
    empty("db", "restore", original.backup)
    return empty


def repack(source, target, **replaced):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            content = replaced.get(name, old.read(name))
            if content is not None:
                new.writestr(name, content)
    return target


def damage(database, table):
    with contextlib.closing(sqlite3.connect(database)) as open_database:
        open_database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        [(page, size)] = open_database.execute(
            "SELECT rootpage, page_size FROM sqlite_schema, pragma_page_size WHERE name = ?", [table])
    with open(database, "r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)


def test_a_new_controller_gets_records_settings_and_secrets(original, sparklab):
    assert original.backup.stat().st_mode & 0o777 == 0o600
    state = sparklab.folder / "new state"
    restore = ["db", "restore", original.backup, "--state-dir", state]
    assert sparklab(*restore, "--dry-run", "--json").json["dry_run"]
    assert list(sparklab.folder.iterdir()) == []

    assert not sparklab(*restore, "--reason", "the disk died", "--json").json["in_doubt"]
    for listing in [("user", "list"), ("node", "list"), ("export", "show", "imagenet")]:
        assert sparklab(*listing, "--json").json == original.json(*listing)
    assert sparklab("config", "get", "ssh.timeout").lines == ["77"]
    assert sparklab("config", "get", "lab.state_dir").lines == [str(state)]
    key = "secrets/id_ed25519"
    assert (state / key).read_bytes() == (original.state_dir / key).read_bytes()
    assert sparklab("user", "passwd", "ada", "--json", input="a long secret\n").json["changes"] == []
    [entry] = sparklab("audit", "log", "--action", "db.restore", "--json").json
    assert entry["reason"] == "the disk died"
    sparklab("db", "check")
    sparklab("audit", "verify")


def test_the_files_that_settings_name_come_back_where_they_are_missing(empty):
    template = empty.folder / "site/config/auto.master"
    template.parent.mkdir(parents=True)
    template.write_text("# ours\n")
    password, authority = empty.file("bind", "secret\n"), empty.file("ca.pem", "old\n")
    keytab = empty.file("admin.keytab", "may change the realm")
    for key, value in {"lab.templates": template.parents[1], "directory.password_file": password,
                       "directory.ca_file": authority, "kerberos.admin_keytab": keytab}.items():
        empty("config", "set", key, value)
    empty("db", "backup", "lab.zip")
    shutil.rmtree(template.parents[1])
    password.unlink()
    keytab.unlink()
    authority.write_text("renewed\n")

    assert f"{keytab} is missing" in empty("db", "restore", "lab.zip").stderr
    assert [file.read_text() for file in (template, password, authority)] == ["# ours\n", "secret\n", "renewed\n"]
    assert password.stat().st_mode & 0o777 == 0o600 and not keytab.exists()


def test_a_backup_does_not_wait_for_a_writer_and_holds_only_what_is_committed(copy):
    with contextlib.closing(sqlite3.connect(copy.database, isolation_level=None)) as writer:
        writer.execute("UPDATE users SET name = 'only in the log so far' WHERE login = 'bob'")
        writer.execute("BEGIN IMMEDIATE")
        writer.execute("UPDATE users SET name = 'never committed'")
        copy("db", "backup", "lab.zip", timeout=60)
    zipfile.ZipFile(copy.folder / "lab.zip").extract("records.db", copy.folder)
    with contextlib.closing(sqlite3.connect(copy.folder / "records.db")) as saved:
        assert dict(saved.execute("SELECT login, name FROM users")) == {
            "ada": "", "bob": "only in the log so far", "cy": ""}


def test_a_folder_keeps_the_newest_backups_of_this_lab_and_all_else(copy):
    folder = copy.folder / "backups"
    first = copy.json("db", "backup", f"{folder}/")["file"]
    assert folder.stat().st_mode & 0o777 == 0o700
    others = [folder / "sparklab-00000000-20200101T000000.000Z.zip", folder / "notes.zip"]
    for other in others:
        other.write_text("not this lab's")
    killed, running = folder / ".sparklab-unfinished.aaaaaa", folder / ".sparklab-unfinished.bbbbbb"
    killed.mkdir()
    running.mkdir()
    os.utime(killed, (0, 0))

    second, third = (copy.json("db", "backup", folder, "--keep", "2") for _ in range(2))
    assert (second["removed"], third["removed"]) == ([], [first])
    kept = {second["file"], third["file"], *map(str, others), str(running)}
    assert set(map(str, folder.iterdir())) == kept

    damage(copy.database, "memberships")
    assert "db check" in copy("db", "backup", folder, "--keep", "1", expect=1).stderr
    assert set(map(str, folder.iterdir())) == kept


def test_a_backup_replaces_only_a_backup(copy):
    roster = copy.file("roster.csv", "ada\n")
    for path in [roster, copy.database]:
        assert "not a backup" in copy("db", "backup", path, expect=4).stderr
    assert roster.read_text() == "ada\n"
    assert copy.json("db", "backup", "lab.zip")["events"]
    assert not copy.json("db", "backup", "lab.zip", "--no-events")["events"]
    assert "events.db" not in zipfile.ZipFile(copy.folder / "lab.zip").namelist()
    assert "No such file" in copy("db", "backup", "nowhere/lab.zip", expect=1).stderr
    assert "folder" in copy("db", "backup", "lab.zip", "--keep", "3", expect=2).stderr


def test_a_bad_backup_is_refused_and_changes_nothing(original, copy):
    whole = original.backup.read_bytes()
    member = zipfile.ZipFile(original.backup).getinfo("records.db")
    middle = member.header_offset + member.compress_size // 2
    bad = copy.folder / "bad.zip"
    before = copy.snapshot()

    def refusal():
        return copy("db", "restore", bad, "--yes", expect=2).stderr

    assert "No such file" in refusal()
    for content, cause in [
        (b"", "not a backup"),
        (whole[:len(whole) // 2], "cut short"),
        (copy.database.read_bytes(), "not a backup"),
        (whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1:], "damaged"),
    ]:
        bad.write_bytes(content)
        assert cause in refusal()
    repack(original.backup, bad, **{"secrets/id_ed25519": None})
    assert "id_ed25519" in refusal()
    repack(original.backup, bad, **{"sparklab-backup.json": json.dumps({"format": 2})})
    assert "newer sparklab" in refusal()
    repack(original.backup, bad, **{"records.db": b""})
    assert "no records" in refusal()
    assert copy.snapshot() == before
    assert not (copy.state_dir / "secrets/restoring").exists()


def test_newer_records_are_replaced_only_with_consent_and_can_be_had_back(original, copy):
    copy("user", "add", "dee")
    copy("user", "suspend", "ada")
    copy("node", "assign", "spark1", "dee", "--sudo")
    newer = copy.json("user", "list")
    assert "--yes" in copy("db", "restore", original.backup, expect=4).stderr
    assert "user.suspend" in copy("db", "restore", original.backup, "--dry-run").stdout
    assert copy.json("user", "list") == newer

    answer = copy.json("db", "restore", original.backup, "--yes")
    assert answer["in_doubt"] and ("user.suspend", "ada") in [(e["action"], e["subject"]) for e in answer["lost"]]
    assert copy.states() == {"ada": "active", "bob": "active", "cy": "active"}
    assert [entry["subject"] for entry in copy.json("audit", "log", "--action", "node.quarantine")] == ["spark1"]
    copy("user", "add", "eve")
    assert copy.json("user", "show", "eve")["uid"] > max(user["uid"] for user in newer)
    assert "apply --force" in copy("db", "check").stderr

    copy("db", "restore", answer["replaced"], "--yes")
    assert copy.json("user", "list") == newer
    copy("audit", "verify")


def test_another_labs_records_are_replaced_only_with_consent(original, empty):
    empty("user", "add", "zed")
    assert "another lab" in empty("db", "restore", original.backup, expect=4).stderr
    assert list(empty.states()) == ["zed"]


def test_records_that_cannot_be_read_are_found_replaced_and_kept(original, copy):
    copy.sql("PRAGMA wal_checkpoint(TRUNCATE)")
    copy.database.write_text("what a failing disk has left" * 100)
    assert "not a database" in copy("db", "check", expect=3).stdout
    copy("db", "restore", original.backup, expect=4)
    kept = copy.json("db", "restore", original.backup, "--yes")["replaced"]
    assert (copy.folder / kept / "records.db").read_text().startswith("what a failing disk")
    assert copy.states() == original.states()
    copy("db", "check")


def test_what_is_left_beside_missing_records_is_kept(original, copy):
    copy.database.unlink()
    events = (copy.state_dir / "events.db").stat().st_ino
    kept = copy.folder / copy.json("db", "restore", original.backup)["replaced"]
    assert (kept / "events.db").stat().st_ino == events and (kept / "sparklab.conf").exists()


def test_a_restore_that_is_killed_leaves_no_mixture_in_use(original, empty):
    strace = ["strace", "-o", "/dev/null", "-P", empty.state_dir / "secrets/restoring/secrets/id_ed25519",
              "-e", "inject=/^rename:signal=KILL"]
    assert not run([*strace, PROGRAM, "db", "restore", original.backup], False, env=empty.env).ok
    assert "cut off" in empty("sync", expect=1).stderr
    empty("db", "restore", original.backup, "--yes")
    assert empty.states() == original.states()


def test_a_restore_waits_for_a_command_that_is_running(original, copy):
    def spawn(*args):
        return Process([PROGRAM, *args], env=copy.env, cwd=copy.folder)

    roster = copy.folder / "roster"
    os.mkfifo(roster)
    with spawn("group", "import", "cs101", roster, "--append") as importing, open(roster, "w") as pipe:
        with spawn("db", "restore", original.backup, "--yes", "--json") as restoring:
            descriptors = f"/proc/{restoring.popen.pid}/fd"

            def has_the_lock_open():
                with contextlib.suppress(FileNotFoundError):
                    return str(copy.state_dir / "secrets/state.lock") in [os.readlink(e)
                                                                          for e in os.scandir(descriptors)]

            wait_until(has_the_lock_open)
            pipe.write("late\n")
            pipe.close()
            importing.wait().expect(0)
            assert "late" in [entry["subject"] for entry in restoring.wait().expect(0).json["lost"]]


def test_check_names_each_kind_of_fault(copy):
    assert copy.json("db", "check") == {"ok": True, "findings": []}
    copy.sql("UPDATE counters SET highest = 1")
    copy.sql("DELETE FROM user_states WHERE user_id = (SELECT id FROM users WHERE login = 'cy')")
    copy.sql("DELETE FROM groups WHERE name = 'cs101'")
    copy.sql("DROP INDEX open_grants")
    copy.sql("UPDATE hosts SET applied_generation = 1000 WHERE name = 'spark1'")
    damage(copy.state_dir / "secrets/passwords.db", "passwords")
    (copy.state_dir / "secrets/id_ed25519").chmod(0o644)
    (copy.state_dir / "events.db").unlink()
    found = "\n".join(f"{f['check']}: {f['detail']}" for f in copy.json("db", "check", expect=3)["findings"])
    for finding in ["ids: the gid", "ids: the project id", "states: cy has no state", "states: spark1",
                    "references: a row of memberships", "schema: open_grants", "file: secrets/passwords.db",
                    "mode 644", "file: events.db"]:
        assert finding in found


def test_a_state_on_nfs_is_refused(original, sparklab):
    """This kernel may have no NFS, so strace gives statfs its answer: NFS_SUPER_MAGIC."""
    def on_nfs(records, *args):
        strace = ["strace", "-o", "/dev/null", "-e", "inject=statfs:poke_exit=@arg2=6969000000000000"]
        env = {**records.env, "ASAN_OPTIONS": "detect_leaks=0"}
        return run([*strace, PROGRAM, *args], False, env=env).expect(4).stderr

    state = sparklab.folder / "state"
    assert "is on NFS" in on_nfs(original, "user", "add", "dee")
    assert "is on NFS" in on_nfs(sparklab, "db", "restore", original.backup, "--state-dir", state)
    assert "is on NFS" in on_nfs(sparklab, "init", "--state-dir", state)
    assert not (state / "records.db").exists()
