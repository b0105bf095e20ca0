"""With a mistake in its configuration, Ganesha keeps its old rules and tells only its log."""

import contextlib

import pytest

from support import ROOT, add_export, configure, local_person, results, set_up, wait_until
from support.health import broken, sql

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


def hold_next_reload(lab, meanwhile):
    """Ganesha has to read a pipe, whose writer first runs these commands."""
    pipe = "/run/slow.conf"
    lab.server.run(f"mkfifo {pipe} && sed -i '1i %include \"{pipe}\"' {CONFIG}")
    return lab.server.spawn(f"exec 3>{pipe}; rm {pipe}; echo '#' >{pipe}; {meanwhile}; echo '#' >&3")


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


def test_a_slow_reload_is_waited_for(lab, node, reader, share):
    with hold_next_reload(lab, "sleep 3") as writer:
        lab.sparklab("pool", "remove-node", "default", node)
        assert not reader.nfs(node).can_list(share)
        writer.wait().expect(0)


def test_a_reload_that_outlasts_the_wait_still_withdraws(lab, node, reader, share):
    with hold_next_reload(lab, "until test -e /run/go; do sleep 0.1; done") as writer:
        failed = lab.sparklab("pool", "remove-node", "default", node, expect=3, timeout=240)
        lab.server.run("touch /run/go")
        writer.wait().expect(0)
    assert "did not finish reloading" in failed.stdout
    wait_until(lambda: not reader.nfs(node).can_list(share))
    lab.sparklab("apply")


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
    """The export list is the same either way, but for the checksum."""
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


@pytest.mark.parametrize("kind, name", [("export", "cs"), ("server", "nfs1")])
def test_a_rule_without_kerberos_does_not_meet_the_new_groups(lab, node, reader, share, kind, name):
    newcomer = local_person(lab, "newcomer")
    lab.sparklab(kind, "set", name, "--security", "krb5", "--no-apply")
    lab.sparklab("export", "grant", "cs", "--user", newcomer, "--no-apply")
    with mistake(lab):
        failed = lab.sparklab("apply", expect=3)
        assert reader.nfs(node).can_list(share) and not newcomer.nfs(node).can_list(share)
        assert "it still has its old rules for" in failed.stdout


@pytest.mark.parametrize("withdrawal", [["export", "set", "cs", "--security", "krb5"],
                                        ["node", "quarantine", "spark01"]],
                         ids=["of one export", "of all"])
def test_a_list_that_hides_the_old_rules_confirms_nothing(lab, node, reader, share, withdrawal):
    """The rules that 0.1.0 wrote are not listed to the server itself."""
    newcomer = local_person(lab, "newcomer")
    lab.server.run(r"sed -i '/127.0.0.1/d' /etc/ganesha/sparklab.conf")
    lab.server.restart("ganesha")
    lab.sparklab(*withdrawal, "--no-apply")
    lab.sparklab("export", "grant", "cs", "--user", newcomer, "--no-apply")
    with mistake(lab):
        failed = lab.sparklab("apply", expect=3)
        assert reader.nfs(node).can_list(share) and not newcomer.nfs(node).can_list(share)
        assert "its export list shows none of the new rules" in failed.stdout

    lab.sparklab("node", "resume", node, "--no-apply")
    lab.sparklab("export", "set", "cs", "--security", "server")
    wait_until(lambda: newcomer.nfs(node).can_list(share))


@pytest.mark.parametrize("loss", ["rm -r /var/lib/sparklab-host /etc/ganesha/sparklab.conf"
                                  f" && sed -i '/ # sparklab$/d' {CONFIG}",
                                  f"rm -r {ROOT}/home {ROOT}/share"], ids=["system disk", "data disk"])
def test_a_server_with_nothing_to_list_is_not_held_up(lab, node, reader, share, loss):
    add_export(lab, "withdrawn", "--user", reader)
    lab.server.run(loss)
    lab.server.restart("ganesha")
    lab.sparklab("export", "revoke", "withdrawn", "--user", reader)
    wait_until(lambda: reader.nfs(node).can_list(share))


def test_nor_is_one_that_lost_its_files_but_still_has_its_rules(lab, node, reader, share):
    withdrawn = reader.nfs(node).resolve(add_export(lab, "withdrawn", "--user", reader))
    lab.server.run("rm -r /var/lib/sparklab-host /etc/ganesha/sparklab.conf")
    lab.sparklab("export", "revoke", "withdrawn", "--user", reader)
    assert not reader.nfs(node).can_list(withdrawn)
    wait_until(lambda: reader.nfs(node).can_list(share))


@contextlib.contextmanager
def answer_lost(lab):
    """As if the controller had died before it recorded the server's answer."""
    sql(lab, "CREATE TABLE earlier AS SELECT id, applied_generation, applied_clock FROM hosts")
    yield
    sql(lab, "UPDATE hosts SET (applied_generation, applied_clock) ="
             " (SELECT applied_generation, applied_clock FROM earlier WHERE id = hosts.id)")
    sql(lab, "DROP TABLE earlier")


def test_nor_is_one_that_started_before_its_folders_were_there(lab, node, reader, share):
    add_export(lab, "withdrawn", "--user", reader)
    with answer_lost(lab):
        lab.sparklab("export", "revoke", "withdrawn", "--user", reader)
    lab.server.run(f"mkdir {ROOT}/away && mv {ROOT}/home {ROOT}/share {ROOT}/away")
    lab.server.restart("ganesha")
    lab.server.run(f"mv {ROOT}/away/* {ROOT}")
    lab.sparklab("apply")
    wait_until(lambda: reader.nfs(node).can_list(share))


def test_nor_is_one_that_lost_its_accounts(lab, node, reader, share):
    add_export(lab, "withdrawn", "--user", reader)
    with answer_lost(lab):
        lab.sparklab("export", "revoke", "withdrawn", "--user", reader)
    lab.server.run("rm /var/lib/extrausers/passwd")
    lab.sparklab("apply")
    wait_until(lambda: reader.nfs(node).can_list(share))


def test_a_repeated_reload_meets_no_old_groups_or_open_homes(lab, node, reader, share):
    """The file has the final rules already, but they are not in force."""
    leaver, newcomer, suspended = (local_person(lab, login) for login in ("leaver", "newcomer", "suspended"))
    add_export(lab, "withdrawn", "--user", reader)
    with answer_lost(lab):
        lab.sparklab("export", "revoke", "withdrawn", "--user", reader, "--no-apply")
        new = add_export(lab, "new", "--user", reader)
        lab.sparklab("export", "grant", "new", "--user", leaver)
    with broken(lab.server, f"mv {ROOT}/share/new {ROOT}/away", f"mv {ROOT}/away {ROOT}/share/new"):
        lab.server.restart("ganesha")
    lab.sparklab("export", "revoke", "new", "--user", leaver, "--no-apply")
    lab.sparklab("export", "grant", "new", "--user", newcomer, "--no-apply")
    lab.sparklab("user", "suspend", suspended, "--no-apply")

    look = (f"grep ^lab-new-ro: /var/lib/extrausers/group | cut -d: -f4; stat -c %u {suspended.stored_home};"
            " grep -c /share/new /etc/ganesha/sparklab.conf")
    with hold_next_reload(lab, look) as observer:
        lab.sparklab("apply")
        members, owner, rules = observer.wait().expect(0).lines
    assert (members, owner) == ("reader,newcomer", "0") and int(rules) > 0
    assert [person.nfs(node).can_list(new) for person in (reader, leaver, newcomer)] == [True, False, True]


def test_nor_is_one_that_is_stopped(lab, node, reader, share):
    newcomer = local_person(lab, "newcomer")
    lab.server.stop("ganesha")
    lab.sparklab("export", "grant", "cs", "--user", newcomer, "--no-apply")
    failed = lab.sparklab("pool", "remove-node", "default", node, expect=3)
    assert "is not running" in failed.stdout and "no new access" not in failed.stdout
    assert "lab-cs-ro" in lab.server.run(["id", "-Gn", newcomer.login]).stdout


def test_groups_shrink_by_person_and_not_by_login(lab, node, reader, share):
    leaver = local_person(lab, "leaver")
    lab.sparklab("export", "grant", "cs", "--user", leaver)
    add_export(lab, "withdrawn", "--user", reader)
    lab.sparklab("export", "revoke", "withdrawn", "--user", reader, "--no-apply")
    lab.sparklab("export", "revoke", "cs", "--user", leaver, "--no-apply")
    lab.sparklab("user", "set", reader, "--login", "renamed", "--no-apply")
    with mistake(lab):
        assert "no new access was given" in lab.sparklab("apply", expect=3).stdout
        assert reader.nfs(node).can_list(share) and not leaver.nfs(node).can_list(share)


def test_a_reload_is_checked_behind_a_firewall_and_without_read_back(lab, node, reader, share):
    newcomer = local_person(lab, "newcomer")
    configure(lab, {"nfs.read_back": "no"})
    rule = (f"table inet shut {{ chain input {{ type filter hook input priority 0; ip saddr {lab.ctl.address}"
            " tcp dport != 22 reject with tcp reset; }; }")
    lab.server.run(["nft", rule])
    lab.sparklab("export", "grant", "cs", "--user", newcomer, "--no-apply")
    with mistake(lab):
        assert "it still has its old rules for" in lab.sparklab("pool", "remove-node", "default", node, expect=3).stdout
        assert reader.nfs(node).can_list(share) and not newcomer.nfs(node).can_list(share)

    lab.sparklab("apply")
    assert not reader.nfs(node).can_list(share)


def test_a_ganesha_that_listens_on_its_storage_address_alone_is_asked_there(lab, node, reader, share):
    lab.server.run(["sed", "-i", f"/^NFS_CORE_PARAM/a Bind_Addr = {lab.server.storage_addresses[0]};", CONFIG])
    lab.server.restart("ganesha")
    assert reader.nfs(node).can_list(share)
    lab.sparklab("export", "revoke", "cs", "--user", reader)
    assert not reader.nfs(node).can_list(share)


def test_a_server_that_cannot_be_asked_withdraws_but_gives_nothing(lab, node, reader, share):
    newcomer = local_person(lab, "newcomer")
    groups = lab.server.run(["id", "-G", newcomer.login]).stdout
    lab.sparklab("export", "grant", "cs", "--user", newcomer, "--no-apply")
    lab.server.run(["nft", "table inet shut { chain input { type filter hook input priority 0;"
                           " iif lo th dport 111 reject; }; }"])
    assert "it needs rpcbind" in lab.sparklab("pool", "remove-node", "default", node, expect=3).stdout
    assert not reader.nfs(node).can_list(share)
    assert lab.server.run(["id", "-G", newcomer.login]).stdout == groups

    lab.server.run("nft delete table inet shut")
    lab.sparklab("apply")
    assert lab.server.run(["id", "-G", newcomer.login]).stdout != groups
