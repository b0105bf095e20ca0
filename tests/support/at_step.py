"""Makes something happen on a host just before its executor takes the Nth step, or the first of a type."""

import contextlib
import shlex
from pathlib import Path

FOLDER = "/run/fault"
REACHED = f"{FOLDER}/reached"
# An action: the test does something meanwhile.
PAUSE = f"until [ -e {FOLDER}/go-on ]; do sleep 0.05; done"


def prepare(host):
    host.write("/usr/local/lib/fault/AtStep.pm", Path(__file__).with_name("AtStep.pm").read_text())
    # sudo looks there first.
    host.write("/usr/local/sbin/perl", '#!/bin/sh\nexec /usr/bin/perl -I/usr/local/lib/fault -MAtStep "$@"\n', 0o755)


@contextlib.contextmanager
def at_step(host, number, action):
    """The action is a script, with the executor's pid as $1 and that of the step's process as $2.

    Yields a list that afterwards holds the types of the steps that were begun, unless the host has restarted.
    """
    script = shlex.quote(f"touch {REACHED}; {action}")
    host.run(f"mkdir {FOLDER} && cd {FOLDER} && touch steps at-{number} && echo {script} >action")
    steps = []
    try:
        yield steps
    finally:
        steps += host.run(f"cat {FOLDER}/steps; touch {FOLDER}/go-on; flock /var/lib/sparklab-host/lock"
                          f" rm -rf {FOLDER}", check=False).lines
