"""Cut connections, full disks, crowds of commands and hosts that talk nonsense.

Each test ends in recover(): one apply converges, the records are whole, and so are people's files.
"""

import contextlib
import shlex

import pytest

from support import add_export, at_step, results, set_up, states, wait_until
from support.access import View, Watch, path_on
from support.faults import Belongings, recover, small_disk
from support.health import broken, settings
from support.program import judge
from support.traces import contents

STATE = "/var/lib/sparklab"
NODE = "spark01"


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = set_up(make_module_lab(nodes=1))
    lab.sparklab("user", "add", "ada", "bob", "going", "gone", "--no-apply")
    add_export(lab, "scans", "--user", "ada")
    lab.belongings = Belongings(lab, ["ada", "bob"])
    return lab


@pytest.fixture(autouse=True)
def recovery(lab):
    """A test is one step from one state of access to another."""
    with Watch(lab):
        yield
        recover(lab)


def view(lab, host):
    return View.read(path_on(lab, host, "/"))


def swap_roles(lab):
    """Records a change that takes access away and gives some, in every file on both hosts."""
    loses, gains = ("ada", "bob") if view(lab, lab.server).members("lab-scans-ro") == {"ada"} else ("bob", "ada")
    lab.sparklab("user", "remove", loses, "--no-apply")
    lab.sparklab("user", "add", gains, "--no-apply")
    lab.sparklab("export", "grant", "scans", "--user", gains, *["--rw"] * (gains == "bob"), "--no-apply")


def changed(host, script, undo):
    return broken(host, f"set -e; {script}", undo)


def fill(host, folder, leaving=0):
    host.run(f"cat /dev/zero >>{folder}/filler; truncate -s -{leaving} {folder}/filler")


def cut(condition):
    return (f"nft 'table inet cut {{ chain in {{ type filter hook input priority 0; tcp dport 22 {condition} drop; }};"
            " chain out { type filter hook output priority 0; }; }'")


@pytest.fixture
def short_timeout(lab):
    """A connection that is cut is noticed only after ssh.timeout."""
    with settings(lab, {"ssh.timeout": "8"}):
        yield


def test_an_executor_that_is_cut_off_on_its_way_does_nothing(lab, short_timeout):
    swap_roles(lab)
    before = view(lab, lab.server)
    with changed(lab.server, cut("quota over 8 kbytes"), "nft delete table inet cut"):
        logins = lab.server.read("/var/log/sshd.log").count("Accepted ")
        assert results(lab.sparklab("apply", "--json", expect=3))["nfs1"] in ("failed", "unreachable")
        assert lab.server.read("/var/log/sshd.log").count("Accepted ") == logins + 1
        assert view(lab, lab.server) == before


def test_steps_that_were_sent_go_on_when_the_connection_is_cut(lab, short_timeout):
    swap_roles(lab)
    node = lab.host(NODE)
    before = view(lab, node)
    reset = "nft add rule inet cut out tcp sport 22 reject with tcp reset"
    with changed(node, ":", "rm /usr/local/sbin/perl; nft delete table inet cut"):
        at_step.prepare(node)
        with at_step.at_step(node, "file_write", f"{cut('')} && {reset}"):
            assert results(lab.sparklab("apply", "--json", expect=3))[NODE] in ("failed", "unreachable")
        assert view(lab, node).groups != before.groups
        lab.sparklab("status", expect=3)


@pytest.mark.parametrize("host, folder, fault", [
    ("nfs1", "/etc/ganesha", "full"),
    ("nfs1", "/var/lib/extrausers", "read-only"),
    (NODE, "/var/lib/extrausers", "full"),
    (NODE, "/var/lib/sparklab-host", "read-only"),
])
def test_a_disk_that_takes_nothing_leaves_the_old_files_whole(lab, host, folder, fault):
    host = lab.host(host)
    swap_roles(lab)
    before, access = contents(host, folder), view(lab, host).access()
    with small_disk(host, folder):
        if fault == "full":
            fill(host, folder)
        else:
            host.run(["mount", "-o", "remount,ro", folder])
        [answer] = [row for row in lab.sparklab("apply", "--json", expect=3).json["hosts"] if row["host"] == host.name]
        assert answer["result"] == "failed" and "full or read-only" in answer["detail"]
        assert {line for line in contents(host, folder) if "filler" not in line} == before
        # Rules that only widen are written last, so the groups may rightly have changed by then.
        assert folder == "/etc/ganesha" or view(lab, host).access() <= access


def test_with_the_controllers_disk_full_a_change_is_whole_or_not_there(lab):
    with small_disk(lab.ctl, STATE):
        outcomes = []
        # With each step it gets further: the commit, the hosts' answers, and the end.
        for room in range(0, 1024, 64):
            fill(lab.ctl, STATE, f"{room}K")
            login = f"room{room}"
            result = lab.sparklab("user", "add", login, expect=(0, 1))
            assert result.ok or "full" in result.stderr
            lab.ctl.run(f"rm {STATE}/filler")
            outcomes.append((result.ok, login in states(lab)))
            assert login in states(lab) or f"\n{login}:" not in view(lab, lab.server).passwd
            if result.ok:
                break
        assert outcomes[0] == (False, False) and outcomes[-1] == (True, True)

        lab.ctl.run(f"mkdir {STATE}/saved")
        lab.sparklab("db", "backup", f"{STATE}/saved/lab.zip")
        whole = contents(lab.ctl, f"{STATE}/saved")
        fill(lab.ctl, STATE, "200K")
        assert "full" in lab.sparklab("db", "backup", f"{STATE}/saved/lab.zip", expect=1).stderr
        assert contents(lab.ctl, f"{STATE}/saved") == whole


def test_twenty_commands_at_once_all_take_effect_while_the_timers_run(lab):
    crowd = [f"crowd{number}" for number in range(8)]
    lab.sparklab("group", "add", "crowd", "--no-apply")
    commands = [["user", "add", login, "--group", "crowd"] for login in crowd]
    commands += [["export", "add", f"folder{number}"] for number in range(4)]
    commands += [["group", "add", f"team{number}"] for number in range(2)]
    commands += [["user", "suspend", "going"], ["user", "remove", "gone"]]
    commands += [["config", "set", key, "33"] for key in ["doctor.timeout", "notify.timeout", "doctor.max_skew"]]
    commands += [["quota", "set", "ada", "7G"]]
    timers = [["sync"], ["audit", "collect"], ["db", "backup", "crowded.zip"]]

    # A collection may find a host without logs, and say so with 3.
    repeat = 'until [[ -e /run/done ]]; do "$@" >/dev/null || [[ $? = 3 && $* = *collect ]] || exit; sleep 1; done'
    with contextlib.ExitStack() as running:
        def start(*argv):
            return running.enter_context(lab.ctl.spawn(argv))

        loops = [start("bash", "-c", repeat, "-", *lab.sparklab_argv(*words)) for words in timers]
        ended = [process.wait() for process in [start(*lab.sparklab_argv(*words)) for words in commands]]
        lab.ctl.run("touch /run/done")
        for result in ended + [loop.wait() for loop in loops]:
            assert "locked" not in judge(result, 0).stderr

    # Before any further apply.
    lab.sparklab("plan", "--check")
    assert view(lab, NODE).members("lab-users") >= set(crowd) <= view(lab, lab.server).open_homes()
    assert len({user["uid"] for user in lab.sparklab("group", "members", "crowd", "--json").json}) == len(crowd)
    assert len(lab.server.run("ls -d /srv/lab/share/folder?").lines) == 4
    assert lab.sparklab("group", "list").stdout.count("team") == 2
    assert not {"going", "gone"} & (view(lab, NODE).members("lab-users") | view(lab, lab.server).open_homes())
    assert lab.ctl.read("/etc/sparklab/sparklab.conf").count("= 33") == 3
    assert lab.sparklab("user", "show", "ada", "--json").json["quota_bytes"] == 7 << 30
    lab.sparklab("--config", "elsewhere.conf", "db", "restore", "crowded.zip", "--state-dir", lab.work / "elsewhere")
    lab.sparklab("--config", "elsewhere.conf", "audit", "verify")


def test_an_older_state_that_arrives_late_does_not_land_over_a_newer_one(lab):
    """The watch would see the moment in which `late` could log in."""
    hosts = [lab.server, lab.host(NODE)]
    for host in hosts:
        host.write("/usr/local/bin/sudo", """#!/bin/bash
            if mkdir /tmp/held 2>/dev/null; then until [[ -e /tmp/go ]]; do echo; sleep 0.2; done; fi
            exec /usr/bin/sudo "$@"
        """, 0o755)
    try:
        with lab.ctl.spawn(lab.sparklab_argv("user", "add", "late")) as older:
            wait_until(lambda: all(path_on(lab, host, "/tmp/held").exists() for host in hosts), timeout=120)
            lab.sparklab("user", "suspend", "late", "--strict")
            newer = [view(lab, host) for host in hosts]
            for host in hosts:
                path_on(lab, host, "/tmp/go").touch()
            judge(older.wait(), 0)
        assert [view(lab, host) for host in hosts] == newer and "\nlate:" in newer[0].passwd
    finally:
        for host in hosts:
            host.run("rm -rf /usr/local/bin/sudo /tmp/held /tmp/go")


def talking(lab, script):
    """The management account's shell runs this before any command."""
    return changed(lab.host(NODE), f"cd ~admin; cp -p .bashrc .kept; printf %s {shlex.quote(script)} >.bashrc",
                   "cd ~admin; mv .kept .bashrc")


def is_plain(result):
    return all(character == "\n" or character.isprintable() for character in result.stdout + result.stderr)


def test_a_banner_and_garbage_change_nothing_and_reach_no_terminal(lab):
    noise = r"\033]0;title\a\033[2J\r\0\377\302\233\342\200\256"
    swap_roles(lab)
    with talking(lab, f"printf 'Welcome {noise}\\n%70000s{noise}'; printf '{noise}' >&2"):
        assert is_plain(lab.sparklab("apply", "--verbose"))
    refusal = f'print "\\nsparklab executor\\n", pack "N/a*", pack "(N/a*)*", "refused", "x{noise}"'
    with talking(lab, f"perl -e '{refusal}'; printf '{noise}' >&2; exit 1"):
        for command in [["apply", "--verbose"], ["status"], ["plan", "--diff", "--check"]]:
            result = lab.sparklab(*command, expect=3)
            assert is_plain(result) and "\\x1b" in result.stdout
        assert is_plain(lab.sparklab("node", "run", NODE, "--", "true", expect=1))


def test_a_node_that_claims_to_be_ahead_stops_no_other_host_and_uses_up_no_ids(lab):
    stamp = "/var/lib/sparklab-host/stamp.node"
    with changed(lab.host(NODE), f"cp {stamp} /run/stamp; sed -i 's/ .*/ 4294967295 4294967290 4294967290/' {stamp}",
                 f"cp /run/stamp {stamp}"):
        assert results(lab.sparklab("user", "add", "next", "--json")) == {"nfs1": "changed", NODE: "refused"}
        assert results(lab.sparklab("apply", "--force", "--json", expect=3)) == {"nfs1": "unchanged", NODE: "refused"}
        assert int(lab.server.read("/var/lib/sparklab-host/stamp.server").split()[1]) < 10_000
    lab.sparklab("user", "add", "last", "--no-apply")
    uids = {user["login"]: user["uid"] for user in lab.sparklab("user", "list", "--json").json}
    assert uids["last"] == uids["next"] + 1


@pytest.mark.parametrize("flood", ["yes \"\033[2J $(seq -s . 900)\"", "cat /dev/zero >&2",
                                   "printf '\\nsparklab executor\\n\\377'; cat /dev/zero"],
                         ids=["stdout", "stderr", "an answer"])
def test_a_host_that_never_stops_talking_fails_within_bounded_memory(lab, flood):
    measure = ("import resource, subprocess, sys; status = subprocess.call(sys.argv[1:]);"
               "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr); sys.exit(status)")
    argv = lab.sparklab_argv("apply", "--json", env={"ASAN_OPTIONS": "quarantine_size_mb=1"})
    with talking(lab, flood):
        result = judge(lab.ctl.run(["python3", "-c", measure, *argv], check=False), 3)
    assert results(result) == {"nfs1": "unchanged", NODE: "failed"} and is_plain(result)
    assert int(result.stderr.split()[-1]) < 200 << 10, "kilobytes"
