"""scripts/demo, as a newcomer runs it."""

import os
import shutil
import uuid
from pathlib import Path

import pytest
from support import CHECKOUT, PROGRAM, run
from support.program import judge

# Stands for a sparklab with a fault: it grants to everyone what was meant for one group.
TOO_GENEROUS = """#!/bin/bash
[[ $* != 'export grant '* ]] || set -- export grant "$3" --group everyone
exec "$(dirname "$(realpath "$0")")/real" "$@"
"""


class Demo:
    def __init__(self):
        name = f"test-{uuid.uuid4().hex[:8]}"
        self.env = {**os.environ, "SPARKLAB_LAB": name}
        self.state = Path(os.environ.get("SPARKLAB_LAB_DIR", "/tmp/sparklab-lab"), name)

    def run(self, *args, expect=0, **env):
        result = run([CHECKOUT / "scripts/demo", *args], False, timeout=1200, env=self.env | env)
        return judge(result, expect)

    def lab(self, *args):
        return run([CHECKOUT / "tests/lab/lab", *args], env=self.env, cwd="/")


@pytest.fixture
def demo():
    demo = Demo()
    yield demo
    demo.lab("down")


def test_the_proofs_hold_and_the_lab_can_be_kept(demo):
    result = demo.run("--keep")
    assert "== All 28 proofs held ==" in result.lines
    assert "Written by ada on spark01." in result.lines
    assert "José Núñez" in result.stdout

    suggestions = [line.strip() for line in result.lines[-7:] if line.startswith(" " * 8)]
    assert len(suggestions) == 3
    for suggestion in suggestions:
        demo.lab("exec", "ctl", "bash", "-c", suggestion)


def test_a_proof_that_fails_stops_the_demo_and_the_lab_is_taken_away(demo, tmp_path):
    shutil.copy(PROGRAM, tmp_path / "real")
    faulty = tmp_path / "sparklab"
    faulty.write_text(TOO_GENEROUS)
    faulty.chmod(0o755)

    result = demo.run(expect=1, SPARKLAB=str(faulty))
    assert "the proof failed: but cannot read the dataset" in result.stderr
    assert "proofs held" not in result.stdout
    assert not demo.state.exists()
