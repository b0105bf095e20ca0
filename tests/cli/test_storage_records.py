"""Quotas, targets and the storage interface, as they are recorded."""

import collections

import pytest

SERVER = "server add store --address 127.0.0.2 --root /srv/lab --no-apply".split()


def quota_of(records, login):
    return records.json("user", "show", login)["quota_bytes"]


def test_a_home_has_the_nearest_quota(small):
    small("config", "set", "quota.default", "1G")
    small("group", "add", "cs102", "--quota", "3G")
    small("group", "add-member", "cs102", "ada")
    small("quota", "set", "--group", "cs101", "2G")
    assert [quota_of(small, login) >> 30 for login in ("ada", "bob", "cy")] == [3, 2, 1]

    small("quota", "set", "ada", "1.5 GiB")
    small("quota", "set", "ada", "9G", "--until", "+14d")
    assert quota_of(small, "ada") == 9 << 30
    small("quota", "set", "ada", "1.5G", "--until", "never")
    assert quota_of(small, "ada") == 3 << 29
    small("quota", "set", "ada", "default")
    assert quota_of(small, "ada") == 3 << 30


def test_nodes_spread_over_the_targets_of_their_subnet_and_stay(empty):
    def targets():
        return {f"n{i}": empty.json("node", "show", f"n{i}")["targets"][0] for i in range(1, 7)}

    given = ["--target=127.1.0.251/24", "--target=127.1.0.252/24", "--target=127.2.0.251/24"]
    empty(*SERVER, *given)
    empty("node", "add", "n[1-4]", "--address", "127.0.1.[1-4]", "--storage-address", "127.1.0.[1-4]", "--no-apply")
    empty("node", "add", "n[5-6]", "--address", "127.0.1.[5-6]", "--storage-address", "127.2.0.[5-6]", "--no-apply")
    before = targets()
    assert set(collections.Counter(before.values()).values()) == {2}
    assert before["n5"] == before["n6"] == "127.2.0.251"

    empty("server", "set", "store", *given, "--target=127.1.0.253/24", "--no-apply")
    empty("node", "add", "n7", "--address", "127.0.1.7", "--storage-address", "127.1.0.7", "--no-apply")
    assert targets() == before and empty.json("node", "show", "n7")["targets"] == ["127.1.0.253"]


@pytest.mark.parametrize("command, complaint", [
    ("quota set 1G", "say whose quota it is"),
    ("quota set ada 1G --export imagenet", "say whose quota it is"),
    ("quota set ada lots", "lots"),
    ("quota set ada 1G --files -3", "-3"),
    ("quota set nobody9 1G", "nobody9"),
    ("quota report --over full", "full"),
    ("node set spark1 --mtu 9000", "needs --storage-interface"),
    ("node set spark1 --storage-interface eth1", "with the prefix length"),
    ("node set spark1 --storage-interface eth1;reboot", "bad interface"),
    ("node set spark1 --storage-interface eth1 --storage-address 127.0.1.1/24", "management address"),
    ("server add x --address 127.0.0.9 --root /srv/x --backend custom", "needs --template"),
    ("server set store --reload-command true", "--backend custom only"),
    ("user move ada", "--server"),
    ("user move ada --server nowhere", "nowhere"),
])
def test_bad_input_is_named_and_changes_nothing(shared, command, complaint):
    before = shared.snapshot()
    assert complaint in shared(*command.split(), expect=2).stderr
    assert shared.snapshot() == before
