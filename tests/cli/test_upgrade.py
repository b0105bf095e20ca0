"""The records of every schema that there has been. tests/data/schemas/make writes them."""

import contextlib
import gzip
import sqlite3
import zipfile

import pytest
from support import CHECKOUT

VERSIONS = [int(path.name[:3]) for path in sorted(CHECKOUT.glob("db/[0-9]*.sql"))]


def put_in(records, version):
    for suffix in ["-wal", "-shm"]:
        records.database.with_name(f"records.db{suffix}").unlink()
    records.database.write_bytes(gzip.decompress((CHECKOUT / f"tests/data/schemas/{version}.db.gz").read_bytes()))


def dump(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        return [*database.iterdump(), *database.execute("PRAGMA user_version")]


def test_the_schemas_are_numbered_without_a_gap():
    """One that filled a gap later would never reach records that are past it."""
    assert VERSIONS == list(range(1, len(VERSIONS) + 1))


@pytest.mark.parametrize("version", VERSIONS)
def test_old_records_are_backed_up_upgraded_and_whole(empty, version):
    put_in(empty, version)
    before = dump(empty.database)
    assert before[-1] == (version,)

    assert [change["action"] for change in empty.json("group", "add", "new", "--no-apply")["changes"]] == ["group.add"]
    assert {"ada": "active", "bob": "suspended", "cyd": "active", "dee": "removed"}.items() <= empty.states().items()
    assert empty.json("why", "ada", "--node", "spark2", "--export", "scans")["mode"] == "ro"
    assert ("ada", "ro") in [(row["login"], row["mode"]) for row in empty.json("audit", "who", "--export", "scans")]
    empty("db", "check")
    empty("audit", "verify")

    backups = list(empty.state_dir.glob(f"secrets/backups/schema-{version}-*.zip"))
    assert len(backups) == (version != VERSIONS[-1])
    for backup in backups:
        assert dump(zipfile.ZipFile(backup).extract("records.db", empty.folder)) == before


def test_the_backup_of_an_old_schema_can_be_restored(empty):
    put_in(empty, VERSIONS[0])
    empty("user", "add", "later", "--no-apply")
    [backup] = empty.state_dir.glob("secrets/backups/*.zip")
    empty("db", "restore", backup, "--yes")
    assert "later" not in empty.states() and "ada" in empty.states()
    empty("audit", "verify")


def test_without_a_backup_nothing_is_upgraded(empty):
    put_in(empty, VERSIONS[0])
    before = dump(empty.database)
    (empty.state_dir / "secrets/backups").write_text("in the way")
    assert "not upgraded without a backup" in empty("user", "list", expect=1).stderr
    assert dump(empty.database) == before


def test_newer_records_are_left_alone_and_an_older_backup_replaces_them(empty):
    empty("db", "backup", "lab.zip")
    empty.sql(f"PRAGMA user_version = {VERSIONS[-1] + 1}")
    assert "newer sparklab" in empty("user", "list", expect=1).stderr
    empty("db", "restore", "lab.zip", "--yes")
    assert empty.states() == {}
