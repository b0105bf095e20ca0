"""Reading the auditor's answers, and reaching behind sparklab's back into its files."""

import contextlib
import datetime
import hashlib
import sqlite3
import time
import urllib.parse

SPOOL = "/var/lib/sparklab-host/spool"
# A line break with a forged row, a terminal escape, a formula and markup.
HOSTILE = ["a\n1700000000000 read 0 - forged -", "\x1b[2Jb", "=cmd|' calc'!A0", "<script>alert(1)"]


def moment():
    """A time after all that has been done, and before all that will be."""
    start = time.time_ns() // 10**6
    while time.time_ns() // 10**6 < start + 4:
        pass
    when = datetime.datetime.fromtimestamp((start + 2) / 1000, datetime.timezone.utc)
    return when.isoformat(timespec="milliseconds")


def pick(rows, *fields):
    return [tuple(row[field] for field in fields) for row in rows]


def events(sparklab, *filters):
    rows = sparklab("audit", "access", *filters, "--json").json
    return [row for row in rows if row["action"] != "gap"]


def gaps(sparklab, *filters):
    return sparklab("audit", "access", "--action", "gap", *filters, "--json").json


def findings(sparklab, *options):
    answer = sparklab("audit", "verify", *options, "--json", expect=3).json
    assert not answer["ok"]
    return "\n".join(f"{finding['check']}: {finding['detail']}" for finding in answer["findings"])


def spool_line(when, action, uid, client, path):
    """A line as the tracer writes it; `when` is in seconds."""
    return f"{int(when * 1000)} {action} {uid} {client} {urllib.parse.quote(path)} -\n"


@contextlib.contextmanager
def database(path):
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        yield connection


def link_hash(previous, *fields):
    """The chain's hash, as sparklab-audit(8) defines it."""
    texts = [None if field is None else str(field).encode() for field in (previous, *fields)]
    written = b"".join(b"-" if text is None else b"%d:%s" % (len(text), text) for text in texts)
    return hashlib.sha256(written).hexdigest()


def rebuild_journal(connection):
    """What someone with root and the manual could do after changing an entry."""
    seq, previous = 0, ""
    for entry in connection.execute(
            "SELECT seq, time, actor, action, subject, detail, reason FROM journal ORDER BY seq").fetchall():
        seq = entry[0]
        facts = connection.execute(
            "SELECT source, image, delta FROM journal_facts WHERE seq = ? ORDER BY source, image", [seq])
        previous = link_hash(previous, *entry, *(field for fact in facts for field in fact))
        connection.execute("UPDATE journal SET hash = ? WHERE seq = ?", [previous, seq])
    connection.execute("UPDATE journal_head SET seq = ?, hash = ?", [seq, previous])


def rebuild_events(connection):
    number, previous = 0, ""
    for *fields, _ in connection.execute("SELECT * FROM events ORDER BY id").fetchall():
        number, previous = fields[0], link_hash(previous, *fields)
        connection.execute("UPDATE events SET hash = ? WHERE id = ?", [bytes.fromhex(previous), number])
    connection.execute("UPDATE events_head SET id = ?, hash = ?", [number, previous])


def trace(lab, lines):
    """The namespace lab has no kernel to trace, so this stands in for the tracer's spool."""
    name = time.time_ns()
    path = f"{SPOOL}/{name}.log"
    lab.server.write(path, f"#{name // 10**6} segment\n" + "".join(lines))
    return path
