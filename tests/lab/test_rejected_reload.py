"""With a mistake in its configuration, Ganesha keeps its old rules and tells only its log."""

import pytest

from support import ROOT, add_export, local_person, results, set_up, wait_until
from support.health import broken

CONFIG = "/etc/ganesha/ganesha.conf"


@pytest.fixture
def lab(make_lab):
    return set_up(make_lab(nodes=1))


@pytest.fixture
def node(lab):
    return lab.nodes[0]


@pytest.fixture
def reader(lab):
    return local_person(lab, "reader")


@pytest.fixture
def share(lab, node, reader):
    """As the server names it, since a withdrawn node loses its maps."""
    return reader.nfs(node).resolve(add_export(lab, "cs", "--user", reader))


def mistake(lab):
    return broken(lab.server, f"sed -i '1i }} mistake {{' {CONFIG}", f"sed -i 1d {CONFIG}")


def test_new_groups_do_not_meet_the_old_rules(lab, node, reader, share):
    newcomer = local_person(lab, "newcomer")
    lab.sparklab("pool", "remove-node", "default", node, "--no-apply")
    lab.sparklab("export", "grant", "cs", "--user", newcomer, "--no-apply")
    with mistake(lab):
        # The second run finds the file as the first left it.
        for _ in range(2):
            failed = lab.sparklab("apply", expect=3)
            assert reader.nfs(node).can_list(share) and not newcomer.nfs(node).can_list(share)
            assert "it still has its old rules for" in failed.stdout

    lab.sparklab("apply")
    assert not reader.nfs(node).can_list(share)
    lab.sparklab("pool", "add-node", "default", node)
    assert newcomer.nfs(node).can_list(share)
    assert set(results(lab.sparklab("apply", "--json")).values()) == {"unchanged"}


def test_people_still_leave_groups_and_homes_are_locked(lab, node, reader, share):
    leaver, newcomer, suspended = (local_person(lab, login) for login in ("leaver", "newcomer", "suspended"))
    lab.sparklab("export", "grant", "cs", "--user", leaver)
    add_export(lab, "withdrawn", "--user", reader)
    assert leaver.nfs(node).can_list(share) and suspended.nfs(node).can_list(suspended.home)
    lab.sparklab("export", "revoke", "withdrawn", "--user", reader, "--no-apply")
    lab.sparklab("export", "revoke", "cs", "--user", leaver, "--no-apply")
    lab.sparklab("export", "grant", "cs", "--user", newcomer, "--no-apply")
    lab.sparklab("user", "suspend", suspended, "--no-apply")
    with mistake(lab):
        assert "no new access was given" in lab.sparklab("apply", expect=3).stdout
        assert [person.nfs(node).can_list(share) for person in (reader, leaver, newcomer)] == [True, False, False]
        assert not suspended.nfs(node).can_list(suspended.home)

    lab.sparklab("apply")
    assert [person.nfs(node).can_list(share) for person in (reader, leaver, newcomer)] == [True, False, True]


def test_a_rule_that_stays_writable_is_noticed(lab, node, reader, share):
    """The export list is the same either way, but for the seal."""
    lab.sparklab("export", "grant", "cs", "--user", reader, "--rw")
    lab.sparklab("node", "assign", node, reader)
    with mistake(lab):
        assert results(lab.sparklab("export", "grant", "cs", "--user", reader, "--json", expect=3))["nfs1"] == "failed"
        assert reader.nfs(node).can_write(f"{share}/before")

    lab.sparklab("apply")
    assert reader.nfs(node).can_list(share) and not reader.nfs(node).can_write(f"{share}/after")


def test_so_is_one_that_stays_read_only(lab, node, reader, share):
    with mistake(lab):
        failed = lab.sparklab("export", "grant", "cs", "--user", reader, "--rw", expect=3)
        assert f"it still has its old rules for {ROOT}/share/cs" in failed.stdout

    lab.sparklab("apply")
    wait_until(lambda: reader.nfs(node).can_write(f"{share}/after"))


def test_a_server_that_cannot_be_asked_still_withdraws(lab, node, reader, share):
    rule = (f"table inet shut {{ chain input {{ type filter hook input priority 0; ip saddr {lab.ctl.address}"
            " tcp dport != 22 reject with tcp reset; }; }")
    lab.server.run(["nft", rule])
    assert "could not be read back" in lab.sparklab("pool", "remove-node", "default", node).stderr
    assert not reader.nfs(node).can_list(share)
