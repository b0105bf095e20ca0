"""How every test of a fault must end, and how large the seeded ones are."""

import os
import random

from .access import HOMES, path_on
from .health import broken
from .reports import results

SEED = os.environ.get("SPARKLAB_SEED", "1")


def seeded(name):
    return random.Random(f"{SEED} {name}")


def size(variable, usual):
    return int(os.environ.get(variable, usual))


class Belongings:
    """Files in people's homes, on whichever server those are."""

    def __init__(self, lab, logins):
        self.lab = lab
        self.files = {}
        for login in logins:
            [home] = self.homes(login)
            (home / "work").mkdir()
            (home / "work/weights").write_bytes(seeded(login).randbytes(50_000))
            (home / "notes").write_text(f"by {login}\n")
            (home / "latest").symlink_to("work/weights")
            for path in home.rglob("*"):
                os.lchown(path, home.stat().st_gid, home.stat().st_gid)
            self.files[login] = self.describe(home)

    def homes(self, login):
        places = (path_on(self.lab, server, f"{HOMES}/{login}") for server in self.lab.servers)
        return [place for place in places if place.exists()]

    @staticmethod
    def describe(home):
        def content(path):
            return os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()

        return {str(path.relative_to(home)): (path.lstat().st_uid, path.lstat().st_mode, content(path))
                for path in home.rglob("*")}

    def check(self, away=()):
        for login, files in self.files.items():
            found = [self.describe(home) for home in self.homes(login)]
            assert found == ([] if login in away else [files]), f"the home of {login}"


def small_disk(host, folder):
    """The folder's files are on a filesystem of 8 MB, and go back afterwards."""
    return broken(
        host,
        f"set -e; cp -a {folder} /run/kept; mount -t tmpfs -o size=8M small {folder}; cp -a /run/kept/. {folder}",
        f"set -e; rm -rf /run/kept {folder}/filler; cp -a {folder} /run/kept; umount {folder};"
        f" find {folder} -mindepth 1 -delete; cp -a /run/kept/. {folder}; rm -r /run/kept")


def check_records(lab):
    lab.sparklab("db", "check")
    lab.sparklab("audit", "verify")


def converge(lab):
    """One apply is enough."""
    lab.sparklab("apply")
    assert set(results(lab.sparklab("plan", "--check", "--json")).values()) == {"unchanged"}


def recover(lab):
    converge(lab)
    check_records(lab)
    lab.belongings.check()


def stop_guard(server):
    """Folders that are opened from here on stay so, until an apply starts the guard again."""
    running = "/var/lib/sparklab-host/guard/running"
    holder = f"grep -oP \"FLOCK +ADVISORY +WRITE \\K\\d+(?= \\S+:$(stat -c %i {running}) )\" /proc/locks"
    server.run(f"kill $({holder}) && flock {running} true")
