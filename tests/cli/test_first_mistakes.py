"""What a new administrator types first, and whether the answer shows the way."""

import pytest
from support import PROGRAM, run


@pytest.mark.parametrize("typed, way", [
    ("list users", "did you mean 'user list'?"),
    ("server add store 10.0.0.2", "--address"),
    ("export grant imagenet ada", "--group"),
    ("node run spark1 nvidia-smi -L", "put '--' before"),
    ("node quarantine @research", "`sparklab pool add-node` makes one"),
])
def test_a_slip_is_answered_with_the_way(shared, typed, way):
    assert way in shared(*typed.split(), expect=2).stderr


def test_a_new_user_without_a_key_is_said_to_need_one(empty):
    assert "user passwd" in empty("user", "add", "ada").stderr
    assert empty("user", "add", "ada").stderr == ""


def test_init_without_root_asks_for_sudo():
    # In a namespace of its own, with an empty /etc, so that this machine's lab is out of reach.
    script = 'exec 3<"$1" && mount -t tmpfs -o mode=755 none /etc && exec setpriv --reuid 65534 /proc/self/fd/3 init'
    result = run(["unshare", "--mount", "sh", "-c", script, "-", PROGRAM], False, env={"PATH": "/usr/bin", "ASAN_OPTIONS": "detect_leaks=0"})
    assert "run this with sudo" in result.expect(1).stderr
