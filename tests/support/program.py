"""The program under test."""

import os
import re
from pathlib import Path

from .process import CHECKOUT, TIMEOUT, run

PROGRAM = Path(os.environ.get("SPARKLAB", CHECKOUT / "build/sparklab")).resolve()
SANITIZER_OPTIONS = {
    "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "detect_leaks=1"),
    "UBSAN_OPTIONS": os.environ.get("UBSAN_OPTIONS", "print_stacktrace=1"),
}
SANITIZER_REPORT = re.compile(r"(Address|Leak|UndefinedBehavior)Sanitizer|:\d+: runtime error: ")


def judge(result, expect):
    """Fails the test on a sanitizer's report or an unexpected exit status."""
    __tracebackhide__ = True
    if SANITIZER_REPORT.search(result.stderr):
        raise AssertionError(f"a sanitizer found a fault\n{result}")
    return result.expect(expect)


class Sparklab:
    """Runs the program on this machine, with its home and config in one folder."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.config = self.folder / "sparklab.conf"
        self.env = {
            "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
            "LANG": "C.UTF-8",
            "HOME": str(self.folder),
            "SPARKLAB_CONFIG": str(self.config),
            **SANITIZER_OPTIONS,
        }

    def __call__(self, *args, expect=0, input=None, env=None, timeout=TIMEOUT):
        __tracebackhide__ = True
        env = {**self.env, **(env or {})}
        result = run([PROGRAM, *args], False, input, timeout, env=env, cwd=self.folder)
        return judge(result, expect)
