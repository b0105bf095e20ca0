"""The library never prints, exits, or touches what the whole process shares."""

import re

import pytest
from support import PROGRAM, run

LIBRARY = PROGRAM.parent / ".libs/libspark.so"

FORBIDDEN = {
    "prints": r"std(out|err)|v?d?printf|puts|putchar|perror|psignal|v?warnx?|error(_at_line)?|clnt_p\w+",
    "exits": r"_?exit|_Exit|quick_exit|abort|assert_fail|v?errx?|raise|atexit|on_exit",
    "changes the environment": r"(set|unset|put|clear)env|setlocale|tzset|ini_\w+",
    "changes the process": r"umask|f?chdir|chroot|set(e|re|res)?[ug]id|setgroups|setsid|setrlimit|nice|prctl|v?fork"
                           r"|system|popen|(open|close)log|setlogmask|libssh2_(init|exit)|sqlite3_(config|shutdown)",
    "takes signals": r"(sysv_)?signal|sigaction|sigprocmask|alarm|setitimer|wait",
    "keeps static data": r"strtok|s?rand(om)?|(local|gm|asc|c)time|get(pw|gr)(nam|uid|gid|ent)|gethostby(name|addr)"
                         r"|inet_ntoa|crypt|h(create|search)|res_(init|query|search)|getopt(_long)?",
}


def imports_of(path):
    """Without the marks of fortified, 64-bit and internal variants, as in __printf_chk."""
    names = run(["nm", "--dynamic", "--undefined-only", "--just-symbols", path]).lines
    return {re.sub(r"^__|(_chk|64)?@.*", "", name) for name in names}


@pytest.mark.parametrize("fault", FORBIDDEN)
def test_the_library_calls_nothing_that(fault):
    imports = imports_of(LIBRARY)
    assert "snprintf" in imports
    assert [name for name in imports if re.fullmatch(FORBIDDEN[fault], name)] == []
