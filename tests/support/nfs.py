"""A real NFSv4 client (libnfs) at a node's address."""

import re
import time

from . import autofs
from .process import wait_until

REFUSAL = re.compile(r"NFS4ERR_(ACCESS|PERM|NOENT|ROFS|STALE|WRONGSEC)|AUTH|not accepted")
# libnfs 4.0 cannot write more over NFSv4.
LARGEST_WRITE = 3900


class Refused(Exception):
    """The server said no, or the node's maps lack the path. Other failures fail the test."""


class GroupCache:
    """Ganesha keeps a user's groups until the second in which it looked them up is over."""

    # The clock behind time(2) lags by up to one kernel tick.
    TICK = 0.02

    def __init__(self):
        self._expiry = 0

    def note_use(self):
        self._expiry = int(time.time()) + 1 + self.TICK

    def wait_for_expiry(self):
        wait_until(lambda: time.time() > self._expiry)


class NfsClient:
    """A path is "SERVER:/PATH", or a path on the node that its autofs maps resolve."""

    def __init__(self, node, uid, gid, privileged_port, group_cache):
        self.node = node
        self.uid = uid
        self.gid = gid
        self.privileged_port = privileged_port
        self._group_cache = group_cache

    def resolve(self, path):
        return autofs.resolve(self.node, path)

    def list(self, path):
        lines = self._run(["nfs-ls", self.url(path)]).lines
        return sorted(line.split(None, 5)[5] for line in lines)

    def read(self, path):
        return self._run(["nfs-cat", self.url(path)]).stdout

    def write(self, path, text):
        """Creates a file; libnfs never overwrites one."""
        assert len(text.encode()) <= LARGEST_WRITE
        script = 'f=$(mktemp) && cat >"$f" && nfs-cp "$f" "$1"; s=$?; rm -f "$f"; exit $s'
        self._run(["sh", "-c", script, "-", self.url(path)], text)

    def can_list(self, path):
        return self._allowed(self.list, path)

    def can_read(self, path):
        return self._allowed(self.read, path)

    def can_write(self, path):
        return self._allowed(self.write, path, "written by a test\n")

    @staticmethod
    def _allowed(action, *args):
        try:
            action(*args)
        except Refused:
            return False
        return True

    def url(self, path):
        location = self.resolve(path) if str(path).startswith("/") else path
        if location is None:
            raise Refused(f"no autofs map on {self.node} has {path}")
        server, remote = str(location).split(":", 1)
        return f"nfs://{server}{remote}?version=4&uid={self.uid}&gid={self.gid}"

    def _run(self, argv, input=None):
        if not self.privileged_port:
            argv = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", *argv]
        result = self.node.run(argv, check=False, input=input, timeout=60)
        self._group_cache.note_use()
        if REFUSAL.search(result.stderr) or (not result.ok and REFUSAL.search(result.stdout)):
            raise Refused(str(result))
        return result.expect(0)
