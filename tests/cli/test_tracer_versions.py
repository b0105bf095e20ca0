"""The tracer does not start with a bpftrace or a kernel that would record the wrong paths."""

import os

import pytest

from support import CHECKOUT
from support.process import run


def trace(folder, bpftrace, kernel, *arguments):
    for name, answer in ("bpftrace", f"bpftrace v{bpftrace}"), ("uname", kernel):
        (folder / name).write_text(f"#!/bin/sh\necho {answer}\n")
        (folder / name).chmod(0o755)
    env = {**os.environ, "PATH": f"{folder}:{os.environ['PATH']}"}
    return run(["perl", CHECKOUT / "templates/audit/trace.pl", *arguments], check=False, env=env)


@pytest.mark.parametrize("bpftrace, kernel, named", [
    ("0.14.0", "6.8.0-45-generic", "bpftrace 0.14.0"), ("0.9.4", "6.1.0", "bpftrace 0.9.4"),
    ("0.17.0", "5.15.0-91-generic", "Linux 5.15.0-91-generic"), ("unknown", "6.1.0", "version of bpftrace"),
])
def test_an_old_one_is_refused_by_name_at_an_apply_and_at_a_boot(tmp_path, bpftrace, kernel, named):
    checked = trace(tmp_path, bpftrace, kernel, "--check")
    assert not checked.ok and named in checked.stderr
    assert not trace(tmp_path, bpftrace, kernel, tmp_path, "1", "60").ok
    assert named in (tmp_path / "failure").read_text()


@pytest.mark.parametrize("bpftrace, kernel", [("0.15.0", "6.0.0"), ("1.0.0", "10.2.0")])
def test_later_ones_pass(tmp_path, bpftrace, kernel):
    assert trace(tmp_path, bpftrace, kernel, "--check").ok
