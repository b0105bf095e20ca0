"""Who did, as the kernel's NFS server, mountd and journald witness it."""

import shlex

import pytest
from support.audit import HOSTILE, events, gaps, pick
from support.first_steps import ROOT
from support.people import directory_person
from vmlab.steps import add_people, moment_everywhere

SHARE, STORED = "/lab/share/trial", f"{ROOT}/share/trial"
DEEP = "/".join(["d" * 100, "e" * 48, "f" * 255])


@pytest.fixture(scope="module")
def lab(running_lab):
    lab = running_lab
    lab.ines, lab.jon = add_people(lab, "ines", "jon")
    for name, options in ("trial", ["--audit"]), ("untraced", []):
        lab.sparklab("export", "add", name, *options, "--no-apply")
        for person in lab.ines, lab.jon:
            lab.sparklab("export", "grant", name, "--user", person, "--rw", "--no-apply")
    lab.sparklab("apply", timeout=600)
    yield lab
    lab.sparklab("export", "set", "trial", "--no-audit")
    assert not lab.server.run("pgrep -x bpftrace || ls /etc/systemd/system/sparklab-trace*", check=False).ok


def collected(lab, *filters):
    lab.sparklab("audit", "collect")
    return events(lab.sparklab, *filters)


def test_exactly_the_people_nodes_and_files_are_named(lab):
    first, second = lab.nodes
    kim, start = directory_person(lab, "kim"), moment_everywhere(lab)
    lab.ines.ssh(first, f"echo 1 >{SHARE}/one; echo 2 >/lab/share/untraced/two; echo 3 >three").expect(0)
    lab.jon.ssh(second, f"cat {SHARE}/one && echo 4 >{SHARE}/four").expect(0)
    lab.ines.ssh(first, f"cat {SHARE}/four").expect(0)
    assert not kim.can_log_in(first)

    rows = collected(lab, "--since", start)
    traced = [row for row in rows if row["source"] == "server-trace"]
    assert set(pick([row for row in traced if row["action"] != "open"], "login", "node", "action", "path")) == {
        ("ines", "spark01", "create", f"{STORED}/one"), ("ines", "spark01", "write", f"{STORED}/one"),
        ("jon", "spark02", "read", f"{STORED}/one"),
        ("jon", "spark02", "create", f"{STORED}/four"), ("jon", "spark02", "write", f"{STORED}/four"),
        ("ines", "spark01", "read", f"{STORED}/four"),
    }
    assert set(pick(traced, "uid", "export")) == {(lab.ines.uid, "trial"), (lab.jon.uid, "trial")}
    assert pick([row for row in rows if row["source"] == "node-journal"], "login", "node", "action") == [
        ("ines", "spark01", "login"), ("jon", "spark02", "login"), ("ines", "spark01", "login"),
        ("kim", "spark01", "login-refused")]
    mounts = events(lab.sparklab, "--export", "trial", "--action", "mount")
    assert set(pick(mounts, "source", "node")) == {("server-journal", "spark01"), ("server-journal", "spark02")}
    assert gaps(lab.sparklab, "--since", start) == []


def test_names_renames_refusals_and_repeats(lab):
    first, second = lab.nodes
    start = moment_everywhere(lab)
    lab.ines.ssh(first, f"""cd {SHARE} && mkdir -p odd/{DEEP} && cd odd && touch -- {shlex.join(HOSTILE)} &&
        dd if=/dev/zero of=old bs=4k count=50 oflag=direct && mv old new && chmod 600 new""").expect(0)
    assert not lab.jon.ssh(second, f"cat {SHARE}/odd/new").ok
    rows = collected(lab, "--since", start, "--path", f"{SHARE}/odd")

    def paths(action):
        return [row["path"].removeprefix(f"{STORED}/odd/") for row in rows if row["action"] == action]

    assert paths("create")[3:] == [DEEP, *HOSTILE, "old"]
    assert (paths("move-from"), paths("move-to"), paths("deny")[:1]) == (["old"], ["new"], ["new"])
    # The window may turn once among the fifty writes.
    assert paths("write").count("old") in (1, 2)


def test_root_on_a_node_can_erase_its_log_but_that_shows_and_the_server_remembers(lab):
    node, start = lab.nodes[0], moment_everywhere(lab)
    lab.ines.ssh(node, f"echo x >{SHARE}/covert").expect(0)
    node.run("journalctl --rotate && journalctl --vacuum-size=1")
    assert {row["source"] for row in collected(lab, "--since", start, "--user", "ines")} == {"server-trace"}
    assert pick(gaps(lab.sparklab, "--since", start), "source", "node") == [("node-journal", "spark01")]


def test_a_client_that_is_no_node_is_refused_and_recorded(lab):
    start = moment_everywhere(lab)
    url = f"nfs://{lab.server.storage_address}{STORED}?version=4"
    assert not lab.ctl.run(["nfs-ls", url], check=False).ok
    rows = collected(lab, "--since", start, "--action", "mount-refused")
    # mountd knows it by the rule of the site's own export.
    assert set(pick(rows, "source", "client", "node")) == {("server-journal", "198.19.1.0/24", None)}


def test_time_without_the_tracer_is_a_gap(lab):
    assert any("tracer was not running" in gap["detail"] for gap in gaps(lab.sparklab, "--export", "trial"))
    start = moment_everywhere(lab)
    lab.server.stop("sparklab-trace")
    lab.sparklab("audit", "collect", "store", expect=3)
    (gap,) = gaps(lab.sparklab, "--export", "trial", "--since", start)
    assert "the tracer does not run" in gap["detail"]
    assert "sparklab-trace" in lab.sparklab("plan", "store", "--check", "--json", expect=3).stdout
    lab.sparklab("audit", "verify")
