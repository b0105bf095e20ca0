"""Who has what by the hosts' own files, at one moment or all the time."""

import ctypes
import os
import re
import select
import threading
from dataclasses import dataclass
from pathlib import Path

from .first_steps import ROOT
from .traces import GANESHA_EXPORTS

GROUPS = "/var/lib/extrausers/group"
PASSWD = "/var/lib/extrausers/passwd"
HOMES = f"{ROOT}/home"
# IN_MODIFY, IN_ATTRIB, IN_MOVED_FROM, IN_MOVED_TO, IN_CREATE and IN_DELETE
CHANGES = 0x3C6


def path_on(lab, host, path):
    """The host's file as this machine sees it, which costs no process. It must not be a link."""
    return Path(f"/proc/{lab.init_pid(host)}/root{path}")


@dataclass(frozen=True)
class View:
    """The files that decide access on one host."""

    groups: str
    passwd: str
    exports: str
    owners: frozenset  # of homes: (name, uid)

    @classmethod
    def read(cls, root):
        def text(path):
            file = root / path[1:]
            return file.read_text() if file.exists() else ""

        def once():
            homes = root / HOMES[1:]
            try:
                owners = {(home.name, home.lstat().st_uid) for home in homes.glob("[!.]*")}
            except FileNotFoundError:
                return None
            return cls(text(GROUPS), text(PASSWD), text(GANESHA_EXPORTS), frozenset(owners))

        # Two readings that agree are of one moment.
        view = None
        while (again := once()) is None or again != view:
            view = again
        return view

    def members(self, group):
        found = re.search(rf"^{group}:x:\d+:(.*)$", self.groups, re.MULTILINE)
        return set(filter(None, found[1].split(","))) if found else set()

    def open_homes(self):
        return {name for name, uid in self.owners if uid}

    def rules(self):
        """Each (label, client, mode, the login that it is squashed to or None)."""
        logins = dict(re.findall(r"^(?=[^:\n]+:x:(\d+):)([^:]+)", self.passwd, re.MULTILINE))
        rules = set()
        for block in self.exports.split("EXPORT {")[1:]:
            if "FSAL { Name = PSEUDO; }" in block:
                continue  # it holds no files, and only shows which rules are loaded
            label = re.search(r'Pseudo = "?/[^/]+/([^";]+)', block)[1]
            clients = r"Clients = (\S+);.*Access_Type = (R[OW]);(?:.*Anonymous_Uid = (\d+))?"
            for client, mode, uid in re.findall(clients, block):
                rules.add((label, client, mode.lower(), logins.get(uid, uid) or None))
        return rules

    def access(self):
        """Each (login, what, from where, how). A writer is a reader too."""
        held = {(login, "login", "", "") for login in self.members("lab-users")}
        for label, client, mode, squashed in self.rules():
            kind, name, *_ = *label.split("/"), ""
            if kind in ("home", "own"):
                homes = self.open_homes() & {name} if name else self.open_homes()
                held |= {(squashed or home, f"home of {home}", client, "rw") for home in homes}
            else:
                people = {squashed} if squashed else self.members(f"lab-{name}-ro")
                held |= {(login, name, client, how) for login in people for how in {"ro", mode}}
        return held


class Watch:
    """Notes each state that the hosts pass through, and at its end fails the test if anyone has had
    access that they had neither at its start nor then."""

    def __init__(self, lab):
        self._roots = {host.name: path_on(lab, host, "/") for host in lab.servers + lab.nodes}
        self._addresses = {node.name: node.storage_address for node in lab.nodes}
        self.moments = []

    def _look(self):
        views = None
        while (again := {name: View.read(root) for name, root in self._roots.items()}) != views:
            views = again
        if views not in self.moments[-1:]:
            self.moments.append(views)

    def _access(self, views):
        """What each host gives, and what a node's users get from an export squashed to someone else."""
        held = {(name, *access) for name, view in views.items() for access in view.access()}
        squashed = {rule for view in views.values() for rule in view.rules() if rule[3]}
        return held | {(node, login, label, "as", owner) for node, address in self._addresses.items()
                       for login in views[node].members("lab-users")
                       for label, client, _, owner in squashed if client == address and owner != login}

    def _follow(self):
        try:
            while self._stop not in select.select([self._changes, self._stop], [], [])[0]:
                os.read(self._changes, 1 << 16)
                self._look()
        except Exception as error:  # It must fail the test, and not only end the thread.
            self._error = error

    def __enter__(self):
        libc = ctypes.CDLL(None)
        self._changes, self._stop, self._error = libc.inotify_init1(os.O_CLOEXEC), os.eventfd(0), None
        for root in self._roots.values():
            for folder in [os.path.dirname(GROUPS), os.path.dirname(GANESHA_EXPORTS), HOMES]:
                if (path := root / folder[1:]).exists():
                    assert libc.inotify_add_watch(self._changes, bytes(path), CHANGES) >= 0
        self._look()
        self._thread = threading.Thread(target=self._follow)
        self._thread.start()
        return self

    def __exit__(self, failure, *_):
        os.eventfd_write(self._stop, 1)
        self._thread.join()
        os.close(self._changes)
        os.close(self._stop)
        if self._error:
            raise self._error
        if failure:
            return
        self._look()
        allowed = self._access(self.moments[0]) | self._access(self.moments[-1])
        for views in self.moments:
            extra = self._access(views) - allowed
            assert not extra, f"for a moment: {sorted(extra)}"
            for name, view in views.items():
                for text in filter(None, [view.groups, view.passwd, view.exports]):
                    assert text.endswith("\n") and text.count("{") == text.count("}"), f"half a file on {name}"
