"""Losing the controller, and going on from a backup. Each test leaves the lab in order."""

import pytest

from support import add_export, local_person, results, set_up
from support.traces import footprint


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = set_up(make_module_lab(nodes=2))
    lab.ada, lab.bob = (local_person(lab, login, "--no-apply") for login in ["ada", "bob"])
    lab.data = add_export(lab, "data", "--user", "bob") + "/data"
    return lab


def lose_controller(lab):
    lab.ctl.run("rm -r /etc/sparklab /var/lib/sparklab")


def ids(lab, query):
    return [int(number) for number in lab.ctl.run(["sqlite3", "/var/lib/sparklab/records.db", query]).stdout.split("|")]


def highest_ids(lab):
    """The highest uid or gid, and project id, that the records have."""
    return ids(lab, "SELECT max(u), max(p) FROM (SELECT uid AS u, project_id AS p FROM users"
                    " UNION ALL SELECT writer_gid, project_id FROM exports)")


def ids_of(lab, login):
    return ids(lab, f"SELECT uid, project_id FROM users WHERE login = '{login}'")


def test_a_new_controller_has_nothing_to_change(lab):
    lab.sparklab("config", "set", "lab.shell", "/bin/sh")
    lab.sparklab("db", "backup", "lab.zip")
    before = footprint(lab)
    lose_controller(lab)
    assert not lab.sparklab("db", "restore", "lab.zip", "--json").json["in_doubt"]
    lab.sparklab("status")
    assert set(results(lab.sparklab("apply", "--json")).values()) == {"unchanged"}
    assert footprint(lab) == before
    # The controller's disk is an overlay, as in a container.
    assert not lab.ctl.exists("/var/lib/sparklab/secrets/restoring")


def test_an_old_backup_gives_nothing_back_until_the_administrator_says_so(lab):
    ada, bob = lab.ada, lab.bob
    lab.sparklab("db", "backup", "old.zip")
    lab.sparklab("user", "suspend", "ada", "--no-apply")
    lab.sparklab("export", "revoke", "data", "--user", "bob", "--no-apply")
    cy = local_person(lab, "cy")
    cy.nfs("spark01").write(f"{cy.home}/notes", "kept")
    used = highest_ids(lab)
    before = footprint(lab)

    lose_controller(lab)
    answer = lab.sparklab("db", "restore", "old.zip", "--json").json
    assert answer["in_doubt"]
    assert {(row["host"], row["detail"]) for row in answer["differences"]} == {
        ("nfs1", "would get their locked home back: ada"),
        ("nfs1", "would get to read data: bob"),
        ("nfs1", f"are not in these records, and keep their files: cy (uid {cy.uid})"),
        ("spark01", "would get to log in: ada"),
        ("spark02", "would get to log in: ada"),
    }

    # However many changes follow, and whichever command would carry them to a host.
    lab.sparklab("user", "add", "dee", expect=3)
    lab.sparklab("user", "suspend", "ada", expect=3)
    lab.sparklab("sync", expect=3)
    assert set(results(lab.sparklab("apply", "--json", expect=3)).values()) == {"refused"}
    lab.sparklab("user", "remove", "dee", "--no-apply")
    assert "apply --force" in lab.sparklab("user", "purge", "dee", "--yes", expect=4).stderr
    assert "+lab-data-ro" in lab.sparklab("plan", "--diff", "nfs1").stdout
    assert footprint(lab) == before
    assert all(new > old for new, old in zip(ids_of(lab, "dee"), used))

    lab.sparklab("apply", "--force")
    assert not ada.can_log_in("spark01") and not cy.can_log_in("spark01")
    assert bob.nfs("spark01").can_read(lab.data)
    lab.sparklab("user", "add", "cy", "--uid", cy.uid)
    assert cy.nfs("spark01").read(f"{cy.home}/notes") == "kept"
    lab.sparklab("db", "check")
    lab.sparklab("audit", "verify")


def test_no_id_is_given_out_until_the_server_has_told_its_own(lab):
    lab.sparklab("db", "backup", "old.zip")
    lab.sparklab("user", "add", "lost")
    used = highest_ids(lab)
    lose_controller(lab)
    lab.server.stop("sshd")
    assert lab.sparklab("db", "restore", "old.zip", "--json").json["silent"] == ["nfs1"]
    # No node lets anyone in while the server may still export to it what was meant for others.
    forced = results(lab.sparklab("apply", "--force", "--json", expect=3))
    assert forced == {"nfs1": "unreachable", "spark01": "pending", "spark02": "pending"}
    assert "no new id" in lab.sparklab("user", "add", "eve", expect=4).stderr
    lab.server.start("sshd")
    lab.sparklab("apply", "--force")
    lab.sparklab("user", "add", "eve", "--no-apply")
    assert all(new > old for new, old in zip(ids_of(lab, "eve"), used))


def test_nodes_that_changed_hands_since_are_not_simply_handed_back(lab):
    ada, bob = lab.ada, lab.bob
    lab.sparklab("user", "resume", "ada", "--no-apply")
    lab.sparklab("node", "assign", "spark01", "ada")
    home = ada.nfs("spark01").resolve(ada.home)
    lab.sparklab("db", "backup", "old.zip")
    lab.sparklab("node", "assign", "spark01", "bob", "--no-apply", "--yes")
    lab.sparklab("node", "assign", "spark02", "bob", "--sudo")
    bob.start_job("spark01")
    lose_controller(lab)
    lab.host("spark01").stop("sshd")
    shown = lab.sparklab("db", "restore", "old.zip").stdout
    assert "have root, so the node is quarantined: bob" in shown

    # With the node away, nothing can have ended bob's job, which would count as ada's.
    lab.sparklab("apply", "--force", expect=3)
    assert not bob.nfs("spark01").can_list(home)
    lab.host("spark01").start("sshd")
    lab.sparklab("apply")
    assert not bob.has_job("spark01") and ada.nfs("spark01").can_list(home)
    assert not ada.can_log_in("spark02")
