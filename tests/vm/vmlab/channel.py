"""The caller's end of a guest's root channel; image/agent is the other."""

import contextlib
import fcntl
import json
import socket
import subprocess
import time
import uuid
from base64 import b64decode, b64encode

PORTS = 8
# How much longer than its command the guest itself may take to answer.
GRACE_SECONDS = 30


class NoAnswer(Exception):
    """The guest is off, went off, or hangs."""


@contextlib.contextmanager
def _free_port(folder, deadline):
    while time.monotonic() < deadline:
        for number in range(PORTS):
            with open(folder / f"port{number}.lock", "w") as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    continue
                yield folder / f"port{number}"
                return
        time.sleep(0.05)
    raise TimeoutError("all ports are busy")


def _exchange(port, request, deadline):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(max(deadline - time.monotonic(), 0.1))
        connection.connect(str(port))
        connection.sendall(f"\n{json.dumps(request)}\n".encode())
        with connection.makefile("rb") as replies:
            # A reply meant for an interrupted caller may come first.
            for line in replies:
                if request["id"].encode() in line and line.endswith(b"\n"):
                    return json.loads(line)
    raise ConnectionResetError("the guest went off")


def call(folder, script, stdin=b"", timeout=120, grace=GRACE_SECONDS):
    """Runs a shell script as root. At the deadline it is killed and TimeoutExpired is raised."""
    request = {"id": uuid.uuid4().hex, "script": script, "timeout": timeout,
               "stdin": b64encode(stdin).decode()}
    deadline = time.monotonic() + timeout + grace
    try:
        with _free_port(folder, deadline) as port:
            reply = _exchange(port, request, deadline)
    except OSError as error:
        raise NoAnswer(f"{folder.name} does not answer ({error}); "
                       f"see {folder}/console.log") from None
    if "error" in reply:
        raise RuntimeError(f"{folder.name} cannot start a command: {reply['error']}")
    stdout, stderr = b64decode(reply["stdout"]), b64decode(reply["stderr"])
    if reply["status"] is None:
        raise subprocess.TimeoutExpired(script, timeout, stdout, stderr)
    return subprocess.CompletedProcess(script, reply["status"], stdout, stderr)
