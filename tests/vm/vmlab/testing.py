"""The tests' Lab and Host, for guests."""

import shlex
import subprocess

from support import CHECKOUT, Host, Lab, Result
from support.process import TIMEOUT, decode, encode

from . import cache, channel
from .fleet import Fleet
from .layout import GUESTS


def _words(command):
    return ["bash", "-c", command] if isinstance(command, str) else [str(word) for word in command]


class Guest(Host):
    """Commands run as root without the guest's network, sshd or PAM, and die at their timeout."""

    def __init__(self, lab_name, machine, **info):
        super().__init__([CHECKOUT / "tests/vm/lab", "--name", lab_name], **info)
        self._machine = machine

    def run(self, command, check=True, input=None, timeout=TIMEOUT):
        __tracebackhide__ = True
        words = _words(command)
        try:
            done = channel.call(self._machine.folder, f"exec {shlex.join(words)}",
                                encode(input or b""), timeout)
        except subprocess.TimeoutExpired as late:
            raise AssertionError(f"still running on {self} after {timeout} s: {shlex.join(words)}\n"
                                 f"{decode(late.stdout + late.stderr)}") from None
        result = Result(words, done.returncode, decode(done.stdout), decode(done.stderr))
        return result.expect(0 if check else None)

    def stop(self, service=""):
        """Cuts the power, or stops one systemd unit."""
        if service:
            self.run(["systemctl", "stop", service])
        else:
            self._machine.power_off()

    def start(self, service=""):
        if service:
            self.run(["systemctl", "start", service])
        else:
            self._machine.power_on()
            self._machine.wait_until_booted()

    def restart(self, service=""):
        self.stop(service)
        self.start(service)

    def reboot(self):
        self._machine.reboot()


class VmLab(Lab):
    """A Lab with a directory and a KDC, whose server and nodes are guests."""

    SECURITY = ()

    def __init__(self):
        cache.prepare()
        self._start()

    def _start(self, ad=False):
        super().__init__(nodes=0, servers=0, kdc=True, ad=ad)
        self._fleet = Fleet(self.command, self.info)
        try:
            self._fleet.attach()
        except BaseException:
            self.__exit__()
            raise
        guests = [Guest(self.name, self._fleet.machine(name), **plan.info)
                  for name, plan in GUESTS.items()]
        self.hosts += guests
        self.server, *self.nodes = guests
        self.servers = [self.server]

    def reset(self, *guests):
        """Returns these guests, by default all, to their just-booted stock state."""
        self._fleet.reset([str(guest) for guest in guests] or GUESTS)

    def rebuild(self, ad=False):
        """Starts over with ctl, the directory and the KDC too. Earlier Hosts are void."""
        self.__exit__()
        self._start(ad)
