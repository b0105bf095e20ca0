"""A command that waits for input holds no other up."""

import fcntl
import os
import termios

import pytest
from support import run, wait_until
from support.process import Process
from support.program import PROGRAM


@pytest.mark.parametrize("command", ["user set ada --ssh-key -", "user add ada --ssh-key -", "user passwd ada"])
def test_someone_is_suspended_while_a_secret_is_being_typed(empty, command):
    def has_read_all():
        return not any(fcntl.ioctl(waiting.popen.stdin, termios.FIONREAD, bytes(4)))

    run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", empty.folder / "key"])
    text = (empty.folder / "key.pub").read_text()
    empty("user", "add", "ada", "bob")
    with Process([PROGRAM, *command.split()], env=empty.env) as waiting:
        os.write(waiting.popen.stdin.fileno(), text[0].encode())
        wait_until(has_read_all)
        empty("user", "suspend", "bob", timeout=20)
        waiting.wait(text[1:]).expect(0)
    assert empty.states() == {"ada": "active", "bob": "suspended"}
