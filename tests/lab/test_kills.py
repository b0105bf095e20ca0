"""kill -9 at seeded points. $SPARKLAB_KILLS says how many in all, and $SPARKLAB_SEED which.

A point is the Nth call of one kind: a write to a database, its flush, or a packet to a host.
"""

import collections
import itertools
import re
import signal

import pytest

from support import members, set_up
from support.access import Watch
from support.faults import Belongings, check_records, converge, seeded, size
from support.program import judge
from support.terms import write_term

STUDENTS = ["s1", "s2", "s3", "s4"]
MEMBERS = ["m1", "m2", "m3", "m4"]
CALLS = {"pwrite64": 1, "fdatasync": 1, "fsync": 1, "sendto": 5}
NO_REMOVAL_LIMIT = ["--max-removals", "100%"]
newcomers = (f"new{number}" for number in itertools.count())


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = set_up(make_module_lab(nodes=1, servers=2, ldap=True))
    by_hand = ["ada", "bob", "leaver", "mover"]
    lab.directory.add_people(STUDENTS + MEMBERS + by_hand)
    lab.group = lab.directory.add_group("vision", MEMBERS)
    for command in [
        ["user", "add", *by_hand], ["group", "add", "vision", "--ldap", lab.group],
        ["export", "add", "scans"], ["export", "add", "weights"],
        ["export", "grant", "scans", "--group", "vision"], ["sync"],
    ]:
        lab.sparklab(*command, "--no-apply")
    lab.sparklab("term", "onboard", write_term(lab, {"cs1": {"roster": STUDENTS}}))
    lab.belongings = Belongings(lab, STUDENTS + MEMBERS + by_hand)
    lab.sparklab("user", "remove", "leaver")
    return lab


# Each of these prepares one command after another, and yields it with those whose home it takes away.

def onboard(lab, dice):
    while True:
        lab.directory.add_person(newcomer := next(newcomers))
        datasets = dice.choice([{}, {"datasets": "scans"}])
        course = {"roster": [*dice.sample(STUDENTS, 2), newcomer], **datasets}
        yield ["term", "onboard", write_term(lab, {"cs1": course}), *NO_REMOVAL_LIMIT], []


def sync(lab, dice):
    while True:
        lab.directory.add_person(newcomer := next(newcomers))
        lab.directory.modify(lab.group, memberUid=[*dice.sample(MEMBERS, 2), newcomer])
        yield ["sync", *NO_REMOVAL_LIMIT], []


def apply(lab, dice):
    for gains, loses in itertools.cycle([("ada", "bob"), ("bob", "ada")]):
        for command in [
            ["export", "revoke", "weights", "--user", loses],
            ["export", "grant", "weights", "--user", gains, *dice.choice([[], ["--rw"]])],
            ["user", dice.choice(["suspend", "resume"]), loses],
            ["node", *dice.choice([["assign", "spark01", gains, "--yes"], ["release", "spark01"]])],
        ]:
            lab.sparklab(*command, "--no-apply")
        yield ["apply"], []


def archive(lab, dice):
    while True:
        yield ["user", "archive", "leaver"], ["leaver"]
        yield ["user", "restore", "leaver"], []


def move(lab, dice):
    while True:
        present = lab.sparklab("user", "show", "mover", "--json").json["server"]
        yield ["user", "move", "mover", "--server", "nfs2" if present == "nfs1" else "nfs1"], []


def traced(lab, command, *options):
    """Returns the result, and how many calls of each kind it made."""
    log = lab.work / "calls"
    strace = ["strace", "-f", "-qq", "-s0", "-o", log, "-e", f"trace={','.join(CALLS)}", *options]
    # LeakSanitizer cannot work under a tracer.
    argv = lab.sparklab_argv(*command, env={"ASAN_OPTIONS": "detect_leaks=0"})
    result = lab.ctl.run(["bash", "-c", '"$@"; exit', "-", *strace, *argv], check=False)
    return result, collections.Counter(re.findall(r"^\d+ +(\w+)\(", log.read_text(), re.MULTILINE))


GROUP = {onboard: "cs1", sync: "vision"}
# The percentage of the points that each gets.
SHARES = {onboard: 25, sync: 25, apply: 25, archive: 15, move: 10}


@pytest.mark.parametrize("work", SHARES)
def test_a_command_that_is_killed_loses_nothing_and_gives_nothing_away(lab, work):
    dice = seeded(work.__name__)
    wanted, kills, counts = max(1, size("SPARKLAB_KILLS", 5) * SHARES[work] // 100), 0, {}
    for command, away in work(lab, dice):
        kind = tuple(command[:2])
        with Watch(lab):
            # A run that ends, the first of its kind above all, shows how many points there are.
            point = []
            if kind in counts and kills < wanted:
                [call] = dice.choices(list(counts[kind]), [CALLS[call] for call in counts[kind]])
                point = ["-e", f"inject={call}:signal=KILL:when={dice.randint(1, counts[kind][call])}"]
            print(*command, *point)
            before = work in GROUP and members(lab, GROUP[work])
            result, made = traced(lab, command, *point)
            if judge(result, (0, 128 + signal.SIGKILL)).ok:
                counts[kind] = made
            else:
                kills += 1
                converge(lab)
                check_records(lab)
                left = work in GROUP and members(lab, GROUP[work])
                if work not in (archive, move):
                    lab.belongings.check()
                if work is not apply:
                    lab.sparklab(*command)
                assert not left or left in (before, members(lab, GROUP[work])), "half a change"
        lab.belongings.check(away)
        if kills == wanted and not away:
            break
    lab.sparklab("plan", "--check")
    assert lab.sparklab("db", "check").stderr == ""
