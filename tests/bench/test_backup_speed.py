"""A backup against one bare `restic backup` of the same homes, into a repository of its own.

    tests/bench/run tests/bench/test_backup_speed.py
"""

import os
import time

from support import ROOT, set_up
from support.backup import PASSWORD, PROGRAM

HOMES, FILES, CHANGED = int(os.environ.get("HOMES", 600)), 200, 10
LONG = 3600
WRITE = """
import os, sys
for home in sys.argv[3:]:
    os.makedirs(f"{home}/{sys.argv[1]}")
    for number in range(int(sys.argv[2])):
        with open(f"{home}/{sys.argv[1]}/{number}", "wb") as file:
            file.write(os.urandom(2000))
"""


def seconds(server, command):
    began = time.monotonic()
    server.run(command, timeout=LONG)
    return time.monotonic() - began


def test_a_night_costs_little_more_than_bare_restic(make_lab):
    lab = set_up(make_lab(nodes=0))
    store = lab.server
    logins = [f"u{number}" for number in range(HOMES)]
    homes = [f"{ROOT}/home/{login}" for login in logins]
    lab.sparklab("group", "import", "all", lab.file("roster", "\n".join(logins)), timeout=LONG)
    store.run(["python3", "-c", WRITE, "old", FILES, *homes], timeout=LONG)
    lab.sparklab("backup", "set", "--repository", "/srv/ours", "--password-file", lab.file("password", PASSWORD))
    bare = f"RESTIC_PASSWORD='{PASSWORD}' restic -q -r /srv/bare"
    store.run(f"{bare} init")

    def ratio(what):
        ours, theirs = seconds(store, ["perl", PROGRAM, "run"]), seconds(store, f"{bare} backup {ROOT}/home")
        print(f"\n{what:<40} {ours:7.1f} s against {theirs:6.1f} s {ours / theirs:6.2f} x", end="")
        return ours / theirs

    ratio(f"the first backup of {HOMES} homes")
    ratios = []
    for night in range(3):
        store.run(["python3", "-c", WRITE, f"night{night}", 20, *homes[night * CHANGED:][:CHANGED]])
        ratios.append(ratio(f"a night on which {CHANGED} have changed"))
    assert sorted(ratios)[1] <= 1.3
