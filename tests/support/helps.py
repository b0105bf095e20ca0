"""The command table, as the program's help shows it."""

import re


def section(text, heading):
    """The indented lines under a heading of the help."""
    found = re.search(rf"^{heading}\n((?:  .*\n)+)", text, re.MULTILINE)
    return [line.strip() for line in found[1].splitlines()] if found else []


def options_in(text):
    return [line.split()[0] for line in section(text, "Options")]


def read_helps(sparklab, *words):
    """The help of each command, by its name."""
    text = sparklab(*words, "--help").stdout
    entries = section(text, "Commands")
    helps = {} if entries else {" ".join(words): text}
    for entry in entries:
        helps |= read_helps(sparklab, *words, entry.split()[0])
    return helps


def command_of(helps, line):
    """The name of the one command that the line starts with."""
    [name] = [name for name in helps if f"{line} ".startswith(f"{name} ")]
    return name
