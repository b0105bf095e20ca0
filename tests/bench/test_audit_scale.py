"""Collection and queries with ten million events. Run it idle, with an optimised build:

    sudo SPARKLAB=/path/to/sparklab /usr/bin/python3 -m pytest -s tests/bench/test_audit_scale.py

It needs 5 GB of disk. The events come from a server's spool, over SSH. $EVENTS sets another number.
$KEEP names a folder in which the first run leaves a copy of its events, and from which later runs
take them. Empty it after a change to the events' schema.
"""

import json
import os
import random
import shutil
import statistics
import time
from pathlib import Path

from support.audit import SPOOL, database
from support.first_steps import ROOT, set_up

EVENTS = int(os.environ.get("EVENTS", 10_000_000))
KEEP = Path(os.environ["KEEP"], str(EVENTS)) if os.environ.get("KEEP") else None
ADDED = EVENTS // 20
YEAR_MS = 365 * 86_400_000
USERS, NODES, EXPORTS = 1000, 100, 10

# Runs a command on ctl, and prints its wall time, processor time, peak memory and lines.
MEASURE = """
import json, os, subprocess, sys, time
start = time.monotonic()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE)
lines = child.stdout.read().count(b"\\n")
_, status, used = os.wait4(child.pid, 0)
print(json.dumps({"wall": time.monotonic() - start, "cpu": used.ru_utime + used.ru_stime,
                  "megabytes": used.ru_maxrss / 1024, "lines": lines}))
sys.exit(os.waitstatus_to_exitcode(status))
"""


def measure(lab, *args):
    command = ["/usr/bin/python3", "-c", MEASURE, *lab.sparklab_argv(*args)]
    return json.loads(lab.ctl.run(command, timeout=7200).stdout)


def median(lab, commands):
    runs = [measure(lab, *command) for command in commands]
    return {key: statistics.median(run[key] for run in runs) for key in runs[0]}


def show(what, figures):
    print(f"{what:<44} {figures['wall'] * 1000:9.0f} ms wall {figures['cpu'] * 1000:9.0f} ms cpu"
          f" {figures['megabytes']:5.0f} MB {figures['lines']:7.0f} lines", flush=True)


def write_spool(folder, first, count, uids, start):
    """Users, nodes and files are drawn at random, which is the worst case for the indexes."""
    draw = random.Random(first).getrandbits
    who = [f"{action} {uid} 10.0.0.{1 + (uid + n) % NODES} {ROOT}/share/set{(uid + n) % EXPORTS}"
           for uid in uids for n, action in enumerate(["open", "read", "read", "write"])]
    step = YEAR_MS // (EVENTS + ADDED)
    for at in range(first, first + count, 250_000):
        lines = [f"{start + n * step} {who[draw(20) % len(who)]}/shard{draw(8)}/image{draw(12)}.jpg -\n"
                 for n in range(at, min(at + 250_000, first + count))]
        (folder / f"{at:010}.log").write_text(f"#{start} segment {at}\n" + "".join(lines))


def collect(lab, spool, first, count, uids, start):
    write_spool(spool, first, count, uids, start)
    os.sync()
    figures = measure(lab, "audit", "collect")
    show(f"collect {count} onto {first}", figures)
    print(f"  {count / figures['wall']:.0f} a second, {count / figures['cpu']:.0f} a second of cpu")
    assert figures["megabytes"] < 64
    return count / figures["wall"]


def fill(lab, spool, uids):
    """Brings in all but the events that are added later. Gives the time of the first."""
    events = lab.work / "state/events.db"
    if KEEP and (KEEP / "start").exists():
        shutil.copyfile(KEEP / "events.db", events)
        shutil.copy(next(KEEP.glob("*.log")), spool)
        with database(events) as trail:
            trail.execute("DELETE FROM cursors WHERE feed != 'trace'")
        return int((KEEP / "start").read_text())
    start = int(time.time() * 1000) - YEAR_MS
    collect(lab, spool, 0, EVENTS, uids, start)
    if KEEP:
        KEEP.mkdir(parents=True, exist_ok=True)
        shutil.copy(events, KEEP)
        # The cursor lies in the last segment.
        shutil.copy(max(spool.glob("*.log")), KEEP)
        (KEEP / "start").write_text(str(start))
    return start


def other_commands(lab, label):
    return {"user list": median(lab, [["user", "list"]] * 5),
            "status": median(lab, [["status"]] * 5),
            "metrics": median(lab, [["metrics", "--offline"]] * 5),
            "group add": median(lab, [["group", "add", f"{label}{n}"] for n in range(5)])}


def test_ten_million_events(make_lab):
    lab = make_lab(nodes=0)
    lab.server.start("syslog")
    lab.server.restart("sshd")
    # An address names a node only from the time at which the node was added.
    long_ago = ["faketime", "-f", "-400d"]
    lab.ctl.run(long_ago + lab.sparklab_argv("init", "--state-dir", lab.work / "state"))
    lab.ctl.run(long_ago + lab.sparklab_argv("node", "add", f"n[1-{NODES}]", "--address", f"198.18.3.[1-{NODES}]",
                                             "--storage-address", f"10.0.0.[1-{NODES}]"))
    set_up(lab)
    lab.sparklab("user", "add", *(f"u{n}" for n in range(USERS)), "--no-apply")
    for n in range(EXPORTS):
        lab.sparklab("export", "add", f"set{n}", "--no-apply")
    lab.sparklab("apply")
    uids = [user["uid"] for user in lab.sparklab("user", "list", "--json").json]
    spool = lab.work.parent / "hosts" / lab.server.name / "srv/spool"
    spool.mkdir()
    lab.server.run(["ln", "-s", "/srv/spool", SPOOL])

    before = other_commands(lab, "before")
    start = fill(lab, spool, uids)
    rate = collect(lab, spool, EVENTS, ADDED, uids, start)
    with database(lab.work / "state/events.db") as trail:
        last = trail.execute("SELECT login, node, export FROM events WHERE source = 'server-trace' ORDER BY id DESC")
        assert all(last.fetchone())
        last.close()
        reads = "SELECT count(*) FROM events INDEXED BY events_by_action WHERE action IN ('open', 'read', 'write')"
        assert trail.execute(reads).fetchone() == (EVENTS + ADDED,)
    for name, figures in other_commands(lab, "after").items():
        show(f"{name}, without events", before[name])
        show(f"{name}, with events", figures)
        assert figures["cpu"] < 2 * before[name]["cpu"]

    days = [time.strftime("%F", time.gmtime(start / 1000 + n * 86_400)) for n in range(10, 360, 70)]
    questions = {
        "--user": [["--user", f"u{n}"] for n in range(5)],
        "--path FILE": [["--path", f"/lab/share/set1/shard{n}/image7.jpg"] for n in range(5)],
        "--path FOLDER": [["--path", f"/lab/share/set1/shard{n}"] for n in range(5)],
        "--export": [["--export", f"set{n}"] for n in range(5)],
        "--node": [["--node", f"n{n}"] for n in range(1, 6)],
        "one day": [["--since", day, "--until", day] for day in days],
        "--user, one day": [["--user", "u7", "--since", day, "--until", day] for day in days],
        "--user --json": [["--user", f"u{n}", "--json"] for n in range(5)],
    }
    answers = {name: median(lab, [["audit", "access", *options] for options in variants])
               for name, variants in questions.items()}
    for name, figures in answers.items():
        show(f"access {name}", figures)
    show("verify --quick", measure(lab, "audit", "verify", "--quick"))
    print(f"events.db: {(lab.work / 'state/events.db').stat().st_size / (EVENTS + ADDED):.0f} bytes an event")

    # Last, so that a busy machine still gives all the figures.
    slow = [name for name in ("--user", "--path FILE", "--path FOLDER", "one day") if answers[name]["wall"] >= 0.1]
    assert (slow, rate >= 50_000) == ([], True)
