"""A lab that the released program runs, and people who work in it while this one takes over."""

import contextlib
import os
import uuid
from types import SimpleNamespace

from .first_steps import ROOT
from .people import directory_person
from .process import CHECKOUT, wait_until
from .terms import write_term

COURSE, CORPUS = "/lab/share/cs101", "/lab/share/corpus"
STORED_CORPUS = f"{ROOT}/share/corpus"
OWN_FILES = ["/etc", "/home/admin/.ssh", "/var/lib/extrausers"]
GUARD = "/var/lib/sparklab-host/guard"


@contextlib.contextmanager
def released(lab):
    """Meanwhile lab.sparklab is the program that tests/release/70-upgrade has built."""
    lab.program = os.environ["SPARKLAB_RELEASED"]
    try:
        yield
    finally:
        del lab.program


def populate(lab, *more):
    """The first node is shared and the second is the owner's. The corpus is audited, and holds "data".

    Further commands go into the same apply.
    """
    logins = ["student", "teacher", "reader", "writer", "owner", "newcomer", "suspended"]
    people = SimpleNamespace(**{login: directory_person(lab, login) for login in logins})
    term = write_term(lab, {"cs101": {"roster": ["student"], "staff": "teacher", "pools": "default"}})
    for command in [
        ["user", "add", *logins[2:], "--quota", "64M"],
        ["term", "onboard", term],
        ["node", "assign", lab.nodes[1], "owner"],
        ["export", "add", "corpus", "--quota", "32M"],
        ["export", "set", "corpus", "--audit"],
        ["export", "grant", "corpus", "--user", "reader,owner,suspended"],
        ["export", "add", "results"],
        ["export", "grant", "results", "--user", "writer", "--rw"],
        *more,
    ]:
        lab.sparklab(*command, "--no-apply")
    lab.sparklab("apply")
    lab.server.write(f"{STORED_CORPUS}/data", "corpus\n")
    lab.server.write(f"{people.suspended.stored_home}/notes", "private\n")
    lab.sparklab("user", "suspend", "suspended", "--strict")
    return people


@contextlib.contextmanager
def probing(lab, *probes):
    """Each (node, person, preparation, check) is a session that repeats its check from before the block until
    after it, and must never fail. Without a person it is root's, and needs no login."""
    folder = f"/run/probe-{uuid.uuid4().hex[:8]}"
    nodes = {probe[0] for probe in probes}
    for node in nodes:
        node.run(["install", "-d", "-m", "1777", folder])
    with contextlib.ExitStack() as stack:
        sessions = []
        for number, (node, person, preparation, check) in enumerate(probes):
            script = f"""{preparation} || exit
                check() {{ {check}; }}
                until test -e {folder}/end; do check || exit; : >{folder}/{number}; sleep 0.3; done
                check"""
            login = person and lab.ssh_argv(person.login, node, script, person.key)
            session = lab.ctl.spawn(login) if login else node.spawn(script)
            sessions.append(stack.enter_context(session))
            wait_until(lambda: node.exists(f"{folder}/{number}") or not session.running, timeout=120)
            assert session.running, session.wait()
        yield
        for node in nodes:
            node.write(f"{folder}/end", "")
        for session in sessions:
            session.wait().expect(0)


def daemons(host, *names):
    """Each one's oldest process, which a restart would replace."""
    return {name: host.run(["pgrep", "-ox", name]).stdout for name in names}


def check_guard(server, home):
    """It is this program's, and closes a home that is opened."""
    assert (CHECKOUT / "templates/server/guard.pl").read_text() in server.read(f"{GUARD}/guard.pl")
    server.run(["chmod", "755", home])
    wait_until(lambda: server.run(["stat", "-c", "%a", home]).lines == ["700"], what="the guard")


def remove_hosts(lab, ssh_service):
    """A removal also applies to the other hosts, so each is away until its turn."""
    server, (shared, own) = lab.server, lab.nodes
    for host in server, own:
        host.stop(ssh_service)
    lab.sparklab("node", "remove", shared, "--yes", expect=3)
    own.start(ssh_service)
    lab.sparklab("node", "remove", own, "--force", "--yes", expect=3)
    server.start(ssh_service)
    lab.sparklab("server", "remove", server, "--force", "--yes", "--strict")
