"""What a new administrator types first, and whether the answer shows the way."""

import shlex
import time
from datetime import datetime

import pytest
from support import PROGRAM, run


@pytest.mark.parametrize("typed, way", [
    ("list users", "did you mean 'user list'?"),
    ("server add store 10.0.0.2", "--address"),
    ("export grant imagenet ada", "--group"),
    ("node run spark1 nvidia-smi -L", "put '--' before"),
    ("node quarantine @research", "`sparklab pool add-node` makes one"),
    ("node enroll spark01", "there is no node 'spark01', only spark[1-2]; `sparklab node add` makes one"),
    ("export grant imagnet --group cs101", "there is no export 'imagnet', only imagenet"),
    ("user show bbo", "there is no user 'bbo', only ada, bob, cy"),
    ("config set ssh.usr admin", "perhaps ssh.user\n"),
    ("config set timezone UTC", "perhaps lab.timezone"),
    ("config set directory.password x", "perhaps directory.password_file\n"),
    ("server add other --address 127.0.0.9 --no-apply", "as in --root /srv/lab"),
    ("server add other --root /srv/lab --no-apply", "--address HOST, or --local"),
    ("server add other --root /srv/lab --address admin@127.0.0.9 --no-apply", "--ssh-user"),
    ("node add spark3 --address 127.0.1.3-5", "a range goes in brackets"),
    ("node add spark[3-4] --address 127.0.1.3", "gives 1 for 2 nodes"),
    ("user set ada --until +3m", "minutes or months"),
    ("collect spark1", "did you mean 'audit collect'?"),
    ("node enroll spark1 spark2", "several hosts are one word"),
    ("server add store --address 127.0.0.2 --root /srv/other --no-apply", "`sparklab server remove` first"),
    ("quota set ada", "LOGIN SIZE"),
    ("user unsuspend ada", "did you mean 'resume'?"),
    ("user set ada --key ada.pub", "did you mean '--ssh-key'?"),
])
def test_a_slip_is_answered_with_the_way(shared, typed, way):
    assert way in shared(*typed.split(), expect=2).stderr


@pytest.mark.parametrize("typed", ["export grant imagenet --group cs101 --ro", "node rename a b",
                                   "node unenroll spark1"])
def test_another_meaning_is_not_offered_as_a_spelling(shared, typed):
    assert "did you mean" not in shared(*typed.split(), expect=2).stderr


def test_an_unknown_name_among_none_or_many(empty):
    assert "`sparklab user add` makes one" in empty("user", "show", "ada", expect=2).stderr
    empty("user", "add", *(f"student{n}" for n in range(20)))
    assert "'ada'; `sparklab user list` shows them" in empty("user", "show", "ada", expect=2).stderr


def test_an_empty_listing_says_so_on_a_terminal_only(shared):
    piped = shared("term", "list")
    assert piped.stdout + piped.stderr == ""
    shown = run(["script", "-qec", shlex.join([str(PROGRAM), "term", "list"]), "/dev/null"], env=shared.env)
    assert shown.stdout.strip() == "nothing to list"


def test_a_pasted_key_is_not_taken_for_a_missing_file(shared):
    assert "takes a file" in shared("user", "set", "ada", "--ssh-key", "ssh-ed25519 AAAAC3Nz ada", expect=2).stderr


def test_minutes_are_spelt_out(small):
    small("user", "set", "cy", "--until", "+90min")
    left = datetime.fromisoformat(small.json("user", "show", "cy")["until"]).timestamp() - time.time()
    assert 3600 < left <= 5400


def test_a_mistyped_pool_is_pointed_out_and_leaves_no_trace(small):
    assert "the pool teching has no nodes" in small("group", "set", "cs101", "--pool", "teching").stderr
    assert small("group", "set", "cs101", "--pool", "teaching").stderr == ""
    for format in "slurm", "ansible":
        inventory = small("inventory", "--format", format).stdout
        assert "teaching" in inventory and "teching" not in inventory


@pytest.mark.parametrize("typed", ["export grant imagenet --user dee", "user restore dee"])
def test_what_cannot_help_someone_who_has_left_says_so(small, typed):
    assert "no access" not in small(*typed.replace("dee", "ada").split()).stderr
    small("group", "import", "cs101", "-", input="dee\n")
    small("group", "remove-member", "cs101", "dee")
    assert "dee is removed, and has no access until `sparklab user add dee`" in small(*typed.split()).stderr


def test_a_revocation_names_who_still_has_access(small):
    revoked = small("export", "revoke", "imagenet", "--user", "ada")
    assert "ada still reaches imagenet through the group cs101" in revoked.stderr


def test_a_new_user_without_a_key_is_said_to_need_one(empty):
    assert "user passwd" in empty("user", "add", "ada").stderr
    assert empty("user", "add", "ada").stderr == ""


def test_init_without_root_asks_for_sudo():
    # In a namespace of its own, with an empty /etc, so that this machine's lab is out of reach.
    script = 'exec 3<"$1" && mount -t tmpfs -o mode=755 none /etc && exec setpriv --reuid 65534 /proc/self/fd/3 init'
    result = run(["unshare", "--mount", "sh", "-c", script, "-", PROGRAM], False,
                 env={"PATH": "/usr/bin", "ASAN_OPTIONS": "detect_leaks=0"})
    assert "run this with sudo" in result.expect(1).stderr
