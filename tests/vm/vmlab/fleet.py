"""The guests of one running namespace lab. QEMU runs inside its switch, and so ends with it."""

import contextlib
import json
import shlex
import subprocess
import time
from pathlib import Path

from . import cache, channel
from .layout import BRIDGES, DOMAIN, GUESTS, for_each_guest
from .machine import Machine

# The clock comes first: it stopped when the guest was frozen.
WELCOME = """set -e
date --set=@{now} >/dev/null
cat >/etc/hosts
install -d -m 700 -o admin -g admin /home/admin/.ssh
echo {key} | install -m 600 -o admin -g admin /dev/stdin /home/admin/.ssh/authorized_keys
usermod --password {password_hash} admin
sync
"""


def _output(argv, input=None):
    return subprocess.run(argv, input=input, stdout=subprocess.PIPE, text=True, check=True).stdout


def _favour(machine):
    """Other tests run side by side, but the guests' take turns, and so decide how long a run is."""
    with contextlib.suppress(OSError):
        Path(f"/proc/{machine.pid()}/autogroup").write_text("-4")


class Fleet:
    def __init__(self, lab_command, info):
        """Takes the namespace lab's command, and what its "info" printed."""
        self.lab_command = lab_command
        self.info = info
        self.folder = Path(info["state"]) / "guests"
        switch = (self.folder.parent / "hosts/switch/init").read_text().split()[0]
        self.enter_switch = ["nsenter", "--target", switch, "--net", "--pid"]

    def attach(self):
        _, booted = cache.prepare()
        self.folder.mkdir()
        (self.folder / "booted").symlink_to(booted)
        self._add_taps()
        self._add_names()
        self.reset()

    def _add_taps(self):
        commands = "".join(
            f"tuntap add {tap} mode tap\n"
            f"link set {tap} addrgenmode none\n"
            f"link set {tap} mtu 9000 master {bridge} up\n"
            for plan in GUESTS.values() for (tap, _), bridge in zip(plan.interfaces, BRIDGES))
        _output([*self.enter_switch, "ip", "-batch", "-"], commands)

    def _add_names(self):
        lines = "".join(f"{plan.management.ip} {name}.{DOMAIN} {name}\n"
                        for name, plan in GUESTS.items())
        for host in self.info["hosts"]:
            _output([*self.lab_command, "exec", host["name"], "tee", "-a", "/etc/hosts"], lines)

    def accelerator(self, name):
        return (self.folder / "booted" / name / "accelerator").read_text()

    def machine(self, name):
        return Machine(self.folder / name, self.folder / "booted" / name / "base", self.accelerator(name),
                       GUESTS[name], self.enter_switch)

    def reset(self, names=GUESTS):
        """Returns guests, on or off, to their stock state just after boot."""
        admin = self.info["admin"]
        hosts = _output([*self.lab_command, "exec", "ctl", "cat", "/etc/hosts"], "")
        key = Path(f"{admin['key']}.pub").read_text().strip()
        password_hash = _output(["openssl", "passwd", "-6", "-stdin"], admin["password"]).strip()

        def restore(plan):
            machine = self.machine(plan.name)
            machine.thaw((self.folder / "booted" / plan.name).resolve())
            _favour(machine)
            # The first command is slow, which would leave the clock behind.
            channel.call(machine.folder, "date")
            script = WELCOME.format(now=time.time(), key=shlex.quote(key),
                                    password_hash=shlex.quote(password_hash))
            result = channel.call(machine.folder, script, hosts.encode())
            if result.returncode:
                raise RuntimeError(f"cannot set up {plan.name}: {result.stderr.decode()}")

        for_each_guest(restore, names)

    def describe(self):
        hosts = self.info["hosts"] + [plan.info for plan in GUESTS.values()]
        return json.dumps({**self.info, "hosts": hosts, "accelerator": self.accelerator("store")}, indent=2)
