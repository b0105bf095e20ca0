"""Snapshots as their users meet them, on any filesystem."""

import itertools

from .first_steps import ROOT

PROGRAM = "/var/lib/sparklab-host/snapshots/main.pl"
# Every call by which the snapshot programs change a disk, or start a program that does.
STEPS = "mkdir,mkdirat,rename,renameat,renameat2,link,linkat,unlink,unlinkat,rmdir,fsync,syncfs,clone,clone3,vfork"


def timer(server, verb="hourly", check=True):
    """What the server's own timers run."""
    return server.run(["perl", PROGRAM, verb], check=check, timeout=300)


def take(lab, *options, expect=0):
    return lab.sparklab("snapshot", "take", *options, "--json", expect=expect).json


def listed(lab, *options):
    return lab.sparklab("snapshot", "list", *options, "--json").json


def versions(lab, login, path):
    return lab.sparklab("snapshot", "versions", "--home", login, path, "--json").json


def restore(lab, login, path, *options, expect=0):
    return lab.sparklab("snapshot", "restore", "--home", login, path, *options, "--json", expect=expect).json


def as_owner(server, login, script):
    """Runs a script in a home on the server, with its owner's uid."""
    home = f"{ROOT}/home/{login}"
    return server.run(["bash", "-ec", 'cd "$1"; id=$(stat -c %u .); setpriv --reuid $id --regid $id --clear-groups bash -ec "$2"',
                       "-", home, script])


def contents(server, folder):
    """Names, types, modes, owners and bytes, without the top."""
    script = ('cd "$1" && find . -mindepth 1 -printf "%p %y %m %U:%G %l\\n" | sort && '
              "find . -type f -print0 | sort -z | xargs -0r sha256sum")
    return server.run(["bash", "-c", script, "-", folder]).lines


def killed_runs(server, *words):
    """Runs the program anew, and kills it one step later each time. Yields after each, and ends with a whole run."""
    trace = "/run/snapshot-steps"
    for call in STEPS.split(","):
        for count in itertools.count(1):
            result = server.run(["bash", "-c", f'exec "$@" <{PROGRAM.replace("main.pl", "list")}', "-", "strace", "-qq",
                                 "-o", trace, "-e", f"trace=?{call}", "-e", f"inject=?{call}:signal=KILL:when={count}",
                                 "perl", PROGRAM, *map(str, words)], check=False, timeout=300)
            is_killed = "killed by SIGKILL" in server.read(trace)
            assert is_killed or result.ok, result
            yield is_killed
            if not is_killed:
                break
