"""Reads a node's automounter maps, since the namespace lab's kernel may have no autofs."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

WORD = re.compile(r'(?:\\.|"[^"]*"|[^\s\\"])+')


@dataclass
class Location:
    server: str
    path: str
    options: list

    def __str__(self):
        return f"{self.server}:{self.path}"


def unquote(word):
    return re.sub(r'\\(.)|"', lambda match: match[1] or "", word)


def entries(text):
    for line in text.replace("\\\n", " ").splitlines():
        if line.strip() and not line.lstrip().startswith("#"):
            yield WORD.findall(line)


def look_up(map_text, key):
    """As in autofs, an exact key beats *, and an unescaped & stands for the key."""
    found = {}
    for name, *rest in entries(map_text):
        found.setdefault(unquote(name), rest)
    if (words := found.get(key, found.get("*"))) is None:
        return None
    *options, location = words
    location = re.sub(r'\\(.)|"|&', lambda m: key if m[0] == "&" else m[1] or "", location)
    server, path = location.split(":/", 1)
    return Location(server, f"/{path}", ",".join(o.lstrip("-") for o in options).split(","))


def resolve(node, path):
    """Where the node would find the path, or None if no map has it."""
    path = PurePosixPath(path)
    master = node.run("shopt -s nullglob; awk 1 /dev/null /etc/auto.master.d/*.autofs").stdout
    for mount_point, map_name, *_ in entries(master):
        if PurePosixPath(unquote(mount_point)) not in path.parents:
            continue
        key, *rest = path.relative_to(unquote(mount_point)).parts
        map_file = re.sub(r"^file(,sun)?:", "", unquote(map_name))
        if location := look_up(node.read(PurePosixPath("/etc", map_file)), key):
            location.path = str(PurePosixPath(location.path, *rest))
        return location
    return None
