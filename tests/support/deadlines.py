"""Deadlines as a server keeps them, on any filesystem."""

import contextlib
from datetime import datetime

from .process import wait_until

STATE = "/var/lib/sparklab-host/deadlines"
# Whoever opens the file waits, for up to 45 seconds.
LEASE = ("$SIG{IO} = 'IGNORE'; open my $file, '+<', $ARGV[0] or die $!; fcntl $file, 1024, 1 or die $!; "
         "mkdir '/run/leased'; select undef, undef, undef, 0.05 while -d '/run/leased'")


def add_deadline(lab, course, name, at):
    """Gives its time, in seconds."""
    lab.sparklab("deadline", "add", course, name, "--at", at)
    listed, = (row for row in lab.sparklab("deadline", "list", course, "--json").json if row["name"] == name)
    return datetime.fromisoformat(listed["at"]).timestamp()


def shown(lab, course, name):
    return {row["login"]: row for row in lab.sparklab("deadline", "show", course, name, "--json").json}


def wait_past(server, moment):
    wait_until(lambda: float(server.run(["date", "+%s.%N"]).stdout) > moment + 0.05, timeout=120)


def wait_for_report(server, folder, text="Collected from", timeout=60):
    """Asks only the server."""
    report = f"{folder}/REPORT"
    try:
        wait_until(lambda: server.run(["grep", "-q", text, report], check=False).ok, timeout=timeout)
    except AssertionError as late:
        state = server.run(f"cat {report} {STATE}/list {STATE}/../results/deadline; ls -laR {folder}", check=False)
        raise AssertionError(f"{late}\n{state.stdout}{state.stderr}") from None
    return server.read(report)


def signal_timer(server, signal):
    """With the processes that it has started."""
    holder = f"grep -oP \"FLOCK +ADVISORY +WRITE \\K\\d+(?= \\S+:$(stat -c %i {STATE}/running) )\" /proc/locks"
    server.run(f"timer=$({holder}) && kill -{signal} -- -$timer")


@contextlib.contextmanager
def collection_held_up(server, path):
    """A collection that copies the live files stops at this one."""
    with server.spawn(["perl", "-e", LEASE, path]) as holder:
        wait_until(lambda: server.exists("/run/leased") or not holder.running)
        assert holder.running, holder.wait()
        try:
            yield
        finally:
            server.run(["rmdir", "/run/leased"])
        holder.wait()


def files_in(server, folder):
    """Their names and texts."""
    found = server.run(["find", folder, "-type", "f", "-printf", "%P\\0", "-exec", "cat", "{}", ";", "-printf", "\\0"])
    parts = found.stdout.split("\0")
    return dict(zip(parts[::2], parts[1::2]))
