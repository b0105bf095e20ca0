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


def converse(lab, args, answers, expect=0, env=None):
    """Types each (prompt, answer) in turn. The result's stderr is all that the terminal showed.

    An answer may be a function instead, which is called with what has been shown so far. If it
    returns a text, that is typed.
    """
    __tracebackhide__ = True
    argv = [str(word) for word in lab.ctl.argv(lab.sparklab_argv(*args, env=env))]
    terminal, device = os.openpty()
    streams = {"stdin": device, "stdout": device, "stderr": device}
    process = subprocess.Popen(argv, cwd="/", start_new_session=True, **streams)
    os.close(device)
    shown, answered, waiting = b"", 0, list(answers)
    try:
        while chunk := _read(terminal, shown):
            shown += chunk
            if waiting and waiting[0][0].encode() in shown[answered:]:
                answer = waiting.pop(0)[1]
                if callable(answer):
                    answer = answer(decode(shown))
                if isinstance(answer, str):
                    os.write(terminal, answer.encode() + b"\n")
                answered = len(shown)
        result = Result(argv, process.wait(TIMEOUT), "", decode(shown))
    finally:
        os.close(terminal)
        process.kill()
        process.wait()
    assert not waiting, f"it never asked {waiting[0][0]!r}\n{result}"
    return judge(result, expect)
