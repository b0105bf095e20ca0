"""What has been released, and so must stay. The lists are in tests/data/published.

With SPARKLAB_PUBLISH=1, the tests add what is new to the lists. They never take anything out.
"""

import os

from .helps import command_of
from .process import CHECKOUT

TERM = "[term]\nname = t1\nstart = 2020-01-01\nend = 2099-01-01\n[course c1]\nroster = c1.txt\npools = default\n"

# Each runs with --json, in this order, in the lab that the ten-minute guide leaves.
ASKED = [
    "user add cy --quota 1G", "term onboard t1.ini --no-apply", "plan --diff", "status", "apply",
    "config list", "config get ssh.timeout", "server list", "server show store", "node list", "node show spark1",
    "node run spark1 -- true", "pool list", "user list", "user show ada", "group list", "group show c1",
    "group members c1", "export list", "export show imagenet", "quota report", "term list", "term show t1",
    "why ada", "why ada --node spark1 --export imagenet", "audit collect", "audit log", "audit show 1",
    "audit who --export imagenet", "audit access", "audit anchor", "audit verify", "doctor spark1",
    "audit report --html report.html", "db backup lab.backup", "db check", "db restore lab.backup --dry-run",
]


def check(kind, present):
    __tracebackhide__ = True
    path = CHECKOUT / f"tests/data/published/{kind}"
    published = set(path.read_text().splitlines())
    if os.environ.get("SPARKLAB_PUBLISH"):
        published |= set(present)
        path.write_text("".join(f"{line}\n" for line in sorted(published)))
    assert published, f"{path} is empty"
    gone = sorted(published - set(present))
    assert not gone, f"these {kind} have been released, and people rely on them:\n" + "\n".join(gone)


def paths_in(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from paths_in(item, f"{path}[]")
    elif isinstance(value, dict):
        for name, item in value.items():
            yield f"{path}.{name}"
            yield from paths_in(item, f"{path}.{name}")


def fields(lab, helps):
    """Such as "user list [].login"."""
    lab.file("c1.txt", "ada\n")
    lab.file("t1.ini", TERM)
    found = set()
    for line in ASKED:
        name = command_of(helps, line)
        answer = lab.sparklab(*name.split(), "--json", *line[len(name):].split(), expect=(0, 3)).json
        found |= {f"{name} {path}" for path in paths_in(answer)}
    return found
