"""Running commands and waiting for things."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
TIMEOUT = 420


@dataclass
class Result:
    argv: list
    status: int
    stdout: str
    stderr: str

    @property
    def ok(self):
        return self.status == 0

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def lines(self):
        return self.stdout.splitlines()

    def expect(self, status):
        """Fails the test unless the status is the given one, or in a tuple. None takes any."""
        __tracebackhide__ = True
        allowed = status if isinstance(status, tuple) else (status,)
        if status is not None and self.status not in allowed:
            raise AssertionError(f"expected exit status {status}\n{self}")
        return self

    def __bool__(self):
        raise TypeError("a Result is neither true nor false; use .ok or .status")

    def __str__(self):
        return f"$ {shlex.join(self.argv)}\n{self.stdout}{self.stderr}[exit status {self.status}]"


def decode(data):
    return data.decode(errors="surrogateescape")


def encode(text):
    return text if isinstance(text, bytes) else text.encode(errors="surrogateescape")


class Process:
    """A command running in the background, in a process group of its own."""

    def __init__(self, argv, **options):
        self.argv = [os.fsdecode(a) if isinstance(a, bytes) else str(a) for a in argv]
        pipe = subprocess.PIPE
        self.popen = subprocess.Popen(
            self.argv, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True, **options
        )

    @property
    def running(self):
        return self.popen.poll() is None

    def kill(self, number=signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.popen.pid, number)

    def wait(self, input=None, timeout=TIMEOUT):
        try:
            stdout, stderr = self.popen.communicate(encode(input) if input else None, timeout)
        except subprocess.TimeoutExpired as late:
            self.kill()
            self.popen.wait()
            output = decode((late.stdout or b"") + (late.stderr or b""))
            message = f"still running after {timeout} s: {shlex.join(self.argv)}\n{output}"
            raise AssertionError(message) from None
        return Result(self.argv, self.popen.returncode, decode(stdout), decode(stderr))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.running:
            self.kill()
            self.wait()


def run(argv, check=True, input=None, timeout=TIMEOUT, **options):
    __tracebackhide__ = True
    with Process(argv, **options) as process:
        return process.wait(input, timeout).expect(0 if check else None)


def wait_until(condition, timeout=30, what=None):
    """Returns the first true value of condition(), or fails the test."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what or 'a condition'}")
        time.sleep(0.05)
    return value
