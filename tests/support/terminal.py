"""Running sparklab on a terminal, and answering its questions."""

import os
import select
import subprocess

from .process import TIMEOUT, Result, decode
from .program import judge


def _read(terminal, shown):
    """Returns nothing once the program has ended."""
    if not select.select([terminal], [], [], TIMEOUT)[0]:
        raise AssertionError(f"silent for {TIMEOUT} s after:\n{decode(shown)}")
    try:
        return os.read(terminal, 4096)
    except OSError:
        return b""


def _on_terminal(argv, reply):
    """`reply` gets all that was shown and the part since its last answer, and gives None until it has one."""
    argv = [str(word) for word in argv]
    terminal, device = os.openpty()
    streams = {"stdin": device, "stdout": device, "stderr": device}
    process = subprocess.Popen(argv, cwd="/", start_new_session=True, **streams)
    os.close(device)
    shown, answered = b"", 0
    try:
        while chunk := _read(terminal, shown):
            shown += chunk
            typed = reply(shown, shown[answered:])
            if typed is not None:
                os.write(terminal, typed.encode())
                answered = len(shown)
        return Result(argv, process.wait(TIMEOUT), "", decode(shown))
    finally:
        os.close(terminal)
        process.kill()
        process.wait()


def converse(lab, args, answers, expect=0, env=None):
    """Types each (prompt, answer) in turn. The result's stderr is all that the terminal showed.

    An answer may be a function instead, which is called with what has been shown so far. If it
    returns a text, that is typed.
    """
    __tracebackhide__ = True
    waiting = list(answers)

    def reply(shown, new):
        if not waiting or waiting[0][0].encode() not in new:
            return None
        answer = waiting.pop(0)[1]
        if callable(answer):
            answer = answer(decode(shown))
        return f"{answer}\n" if isinstance(answer, str) else ""

    result = _on_terminal(lab.ctl.argv(lab.sparklab_argv(*args, env=env)), reply)
    assert not waiting, f"it never asked {waiting[0][0]!r}\n{result}"
    return judge(result, expect)


def answer_all(lab, command, answers):
    """Runs a shell command on ctl, answers each prompt whenever it comes, and returns all that was shown."""
    def reply(_, new):
        return next((f"{answer}\n" for prompt, answer in answers.items() if prompt.encode() in new), None)

    return judge(_on_terminal(lab.ctl.argv(["bash", "-c", f"cd /root && {command}"]), reply), 0).stderr
