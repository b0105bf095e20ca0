"""Snapshots as their users meet them, on any filesystem."""

import itertools

from .first_steps import ROOT

PROGRAM = "/var/lib/sparklab-host/snapshots/main.pl"
# Loaded before the program: its Nth call that changes a disk, or starts a program that may, kills it instead.
KILLER = r"""package Killer;
my $left = $ENV{STEP};
sub step { kill 'KILL', $$ if !--$left }
*CORE::GLOBAL::mkdir = sub { step(); CORE::mkdir($_[0], $_[1]) };
*CORE::GLOBAL::rename = sub { step(); CORE::rename($_[0], $_[1]) };
*CORE::GLOBAL::link = sub { step(); CORE::link($_[0], $_[1]) };
*CORE::GLOBAL::rmdir = sub { step(); CORE::rmdir($_[0]) };
*CORE::GLOBAL::unlink = sub { step(); CORE::unlink(@_) };
*CORE::GLOBAL::chmod = sub { step(); CORE::chmod(@_) };
*CORE::GLOBAL::system = sub { step(); CORE::system(@_) };
1;
"""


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
    become = 'cd "$1"; id=$(stat -c %u .); setpriv --reuid $id --regid $id --clear-groups bash -ec "$2"'
    return server.run(["bash", "-ec", become, "-", f"{ROOT}/home/{login}", script])


def contents(server, folder):
    """Names, types, modes, owners and bytes, without the top."""
    script = ('cd "$1" && find . -mindepth 1 -printf "%p %y %m %U:%G %l\\n" | sort && '
              "find . -type f -print0 | sort -z | xargs -0r sha256sum")
    return server.run(["bash", "-c", script, "-", folder]).lines


def killed_runs(server, *words):
    """Runs the program anew, and kills it one step later each time. Yields after each, and ends with a whole run."""
    server.write("/run/Killer.pm", KILLER)
    for step in itertools.count(1):
        script = f'STEP={step} perl -I/run -MKiller {PROGRAM} "$@" <{PROGRAM.replace("main.pl", "list")}; echo $?'
        result = server.run(["bash", "-c", script, "-", *map(str, words)], timeout=300)
        assert result.lines[-1] in ("0", "137"), result
        yield result.lines[-1] == "137"
        if result.lines[-1] == "0":
            return
