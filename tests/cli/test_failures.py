"""What a failure leaves behind."""

import pytest
from support import PROGRAM, run
from support.library import build_caller
from support.program import judge


@pytest.fixture(scope="module")
def caller(tmp_path_factory):
    return build_caller(tmp_path_factory.mktemp("caller"))


@pytest.mark.parametrize("calls, statuses, recorded", [
    (["show nobody-here"], "2 0", True),
    (["get no.such", "plan", "add bob"], "2 2 0 0", True),
    (["suspend nobody-here"], "2 2", False),
    (["suspend nobody-here", "get ssh.user", "show nobody-here"], "2 0 2 2", False),
    (["add root"], "2 2", False),
])
def test_only_a_failed_change_spoils_the_transaction(empty, caller, calls, statuses, recorded):
    result = judge(run([caller, "add ada", *calls, "commit"], False, env=empty.env), 0)
    assert result.lines == ["0", *statuses.split()]
    assert ("ada" in empty.states()) == recorded


def test_a_config_set_that_fails_on_a_full_disk_changes_nothing(empty):
    script = """
        mv state kept; mkdir state; mount -t tmpfs -o size=8M,mode=700 small state; cp -a kept/. state
        for room in 32 40 48 56 64 1024; do
            cp sparklab.conf before
            cat /dev/zero >state/filler; truncate -s -${room}K state/filler
            "$0" config set audit.retention_days $room >&2; status=$?
            rm state/filler
            cmp -s before sparklab.conf && file=same || file=changed
            echo $status $file $("$0" audit log --subject audit.retention_days | grep -c -- "-> $room")
        done
    """
    result = judge(run(["unshare", "-m", "bash", "-c", script, PROGRAM], env=empty.env, cwd=empty.folder), 0)
    assert set(result.lines) == {"1 same 0", "0 changed 1"}
    assert [path.name for path in empty.folder.glob("sparklab.conf*")] == ["sparklab.conf"]
