"""A controller without hosts, for tests that are about reading a directory."""

import contextlib
import tempfile
from pathlib import Path

from .process import CHECKOUT, wait_until


class Controller:
    """Has a config and records of its own, so that many tests can share one lab."""

    def __init__(self, lab, **directory_settings):
        self.lab = lab
        self.folder = Path(tempfile.mkdtemp(dir=lab.work))
        self("init", "--state-dir", self.folder / "state")
        self.set(**directory_settings)

    @classmethod
    def for_openldap(cls, lab, **settings):
        server = lab.directory
        usual = {"type": "ldap", "uri": server.uri, "ca_file": server.ca_file}
        account = {"bind_dn": server.reader.dn, "password_file": server.reader.password_file}
        return cls(lab, **{**usual, **account, **settings})

    def __call__(self, *args, **options):
        __tracebackhide__ = True
        return self.lab.sparklab("--config", self.folder / "sparklab.conf", *args, **options)

    def set(self, **directory_settings):
        for name, value in directory_settings.items():
            self("config", "set", f"directory.{name}", value)

    def test(self, **options):
        """Returns all that "directory test" prints."""
        __tracebackhide__ = True
        result = self("directory", "test", **options)
        return result.stdout + result.stderr

    def follow(self, name, dn):
        """Adds a group that follows the directory's. Returns what that and a sync print."""
        results = self("group", "add", name, "--ldap", dn), self("sync")
        return "".join(result.stdout + result.stderr for result in results)

    def members(self, group):
        return sorted(row["login"] for row in self("group", "members", group, "--json").json)

    def users(self):
        return {row["login"]: row for row in self("user", "list", "--json").json}

    @contextlib.contextmanager
    def faulty_link(self, address, fault, trigger=""):
        """Gives HOST:PORT of a relay to an LDAP server; tests/lab/faulty-link has the faults."""
        ready = Path(tempfile.mkdtemp(dir=self.folder)) / "port"
        relay = [CHECKOUT / "tests/lab/faulty-link", ready, address, fault, trigger]
        with self.lab.ctl.spawn(relay):
            yield "127.0.0.1:" + wait_until(lambda: ready.exists() and ready.read_text())
