"""The database files: their version, and who can read what."""

import shutil
import stat
import tempfile
from pathlib import Path

import pytest
from support import PROGRAM, Sparklab, run
from support.program import judge

NOBODY = 65534
PASSWORD = "correct horse battery"


@pytest.mark.parametrize("command", ["user list", "user add dee", "init", "apply"])
def test_records_from_a_newer_version_are_refused(small, command):
    small.sql("PRAGMA user_version = 9999")
    before = small.snapshot()
    assert "newer sparklab" in small(*command.split(), expect=1).stderr
    assert small.snapshot() == before
    assert small.sql("PRAGMA user_version") == [(9999,)]


def test_damaged_records_are_reported_and_left_alone(empty):
    empty.database.write_text("not a database\n" * 100)
    assert str(empty.state_dir) in empty("user", "add", "ada", expect=1).stderr
    assert empty.database.read_text() == "not a database\n" * 100


def test_missing_records_are_not_replaced_by_empty_ones(empty):
    empty.database.unlink()
    assert "records.db" in empty("sync", expect=1).stderr
    assert not empty.database.exists()


def test_only_the_owner_can_read_the_secrets(empty):
    secrets = empty.state_dir / "secrets"
    modes = [stat.S_IMODE(path.stat().st_mode)
             for path in (empty.state_dir, secrets, secrets / "id_ed25519", secrets / "passwords.db")]
    assert modes == [0o750, 0o700, 0o600, 0o600]


@pytest.fixture
def audited():
    """A lab whose records one group may read, and a function that runs as a member of it."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        # The checkout may lie in a private home.
        shutil.copy(PROGRAM, folder)
        owner = Sparklab(folder)
        owner("init", "--state-dir", "state")
        owner("user", "add", "ada")
        owner("user", "passwd", "ada", input=f"{PASSWORD}\n")
        run(["chgrp", "-R", NOBODY, folder / "state"])

        def auditor(*argv, expect=0):
            identity = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
            return judge(run([*identity, *argv], False, env=owner.env, cwd=folder), expect)

        yield owner, auditor


def test_an_auditor_can_list_what_is_current(audited):
    owner, auditor = audited
    owner("user", "add", "bob")
    for command in ("user list", "user show bob", "audit log", "why ada", "status"):
        assert auditor("./sparklab", *command.split()).stdout == owner(*command.split()).stdout


def test_an_auditor_can_change_nothing(audited):
    owner, auditor = audited
    journal = owner("audit", "log").stdout
    for command in ("user add eve", "user remove ada", "config set ssh.timeout 5", "sync", "apply"):
        assert "not change them" in auditor("./sparklab", *command.split(), expect=1).stderr
    assert owner("audit", "log").stdout == journal


def test_an_auditor_can_read_no_secret(audited):
    owner, auditor = audited
    patterns = ["-e", "$y$", "-e", "PRIVATE KEY", "-e", PASSWORD]
    search = ["grep", "-rlsF", *patterns, "state"]
    assert {Path(line).name.removesuffix("-wal") for line in run(search, cwd=owner.folder).lines} == {
        "passwords.db", "id_ed25519"}
    assert auditor(*search, expect=2).stdout == ""
    assert run(["grep", "-rqF", PASSWORD, owner.folder / "state"], check=False).status == 1
