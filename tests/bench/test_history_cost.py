"""A lab's tenth year must cost what its first did. No host is contacted.

It compares processor time, so a busy machine will do. tests/bench/run runs it.
"""

import itertools
import os
import subprocess
from functools import partial

from support import PROGRAM, Sparklab
from support.audit import database

ROUNDS = 41


def new_records(folder):
    folder.mkdir()
    records = Sparklab(folder)
    records("init", "--state-dir", folder / "state", "--no-timers")
    records("server", "add", "store", "--address", "127.0.0.2", "--root", "/srv/lab", "--backend", "knfsd",
            "--transport", "tcp", "--quota-backend", "none", "--target", "127.0.1.2/24", "--no-apply")
    return records


def import_group(records, name, count):
    (records.folder / "roster.txt").write_text("".join(f"{name}{n}\n" for n in range(count)))
    records("group", "import", name, "roster.txt", "--no-apply")


def processor_seconds(records, *args):
    child = subprocess.Popen([PROGRAM, *args], env=records.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, used = os.wait4(child.pid, 0)
    assert status == 0
    return used.ru_utime + used.ru_stime


def ratio(what, young, old):
    """The median of pairs, each of which meets the same load."""
    first, second = sorted(((young(), old()) for _ in range(ROUNDS)), key=lambda pair: pair[1] / pair[0])[ROUNDS // 2]
    print(f"\n{what:<52} {second * 1000:6.1f} ms cpu against {first * 1000:6.1f} {second / first:7.2f} x", end="")
    return second / first


def test_archived_people_slow_no_change(tmp_path):
    young, old = new_records(tmp_path / "young"), new_records(tmp_path / "old")
    import_group(old, "old", 14_400)
    old("group", "remove", "old", "--no-apply", "--yes")
    # There is no server to archive them on.
    with database(old.folder / "state/records.db") as records:
        records.execute("INSERT INTO archives (user_id, phase, made_at) SELECT id, 'stored', 1 FROM users")
    for records in young, old:
        import_group(records, "now", 600)
        records("sync", "--no-apply")
    numbers = itertools.count()

    def add_user(records):
        return processor_seconds(records, "user", "add", f"new{next(numbers)}", "--no-apply")

    assert ratio("user add, 14,400 archived people", partial(add_user, young), partial(add_user, old)) <= 1.2


def test_unrelated_people_slow_no_audit(tmp_path):
    small, large = new_records(tmp_path / "small"), new_records(tmp_path / "large")
    for records in small, large:
        records("group", "add", "cs1", "--no-apply")
        records("export", "add", "scans", "--no-apply")
        records("export", "grant", "scans", "--group", "cs1", "--no-apply")
        for n in range(100):
            records("user", "add", f"s{n}", "--group", "cs1", "--no-apply")
    import_group(large, "other", 6000)
    question = "audit", "who", "--export", "scans", "--since", "-1d"
    for records in small, large:
        for n in range(100):
            records("group", "remove-member", "cs1", f"s{n}", "--no-apply")
        assert len(records(*question, "--json").json) == 100
    assert ratio("audit who --since, 6,000 unrelated people",
                 partial(processor_seconds, small, *question), partial(processor_seconds, large, *question)) <= 2
