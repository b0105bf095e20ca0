"""Who did, as the kernel's NFS server, mountd and journald log it."""

import pytest
from support.audit import events, gaps, pick
from support.first_steps import ROOT
from support.people import directory_person
from vmlab.steps import moment_everywhere

SHARE, STORED = "/lab/share/trial", f"{ROOT}/share/trial"


def add_people_and_exports(lab):
    lab.ines, lab.jon = (directory_person(lab, login) for login in ("ines", "jon"))
    lab.sparklab("user", "add", "ines", "jon", "--no-apply")
    for name in "trial", "untraced":
        lab.sparklab("export", "add", name, "--no-apply")
        for person in lab.ines, lab.jon:
            lab.sparklab("export", "grant", name, "--user", person, "--rw", "--no-apply")


@pytest.fixture(scope="module")
def lab(running_lab):
    lab = running_lab
    # slow_audit.py may have been here.
    if not hasattr(lab, "ines"):
        add_people_and_exports(lab)
    lab.sparklab("export", "set", "trial", "--audit", "--no-apply")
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


def test_a_copy_on_the_server_is_a_read_and_a_write(lab):
    # Over twice the largest read, so that the client lets the server copy in a thread of its own.
    lab.server.run(f"head -c 8M /dev/urandom >{STORED}/large")
    start = moment_everywhere(lab)
    copy_file_range = ("open $i, q(<large); open $o, q(>copied); "
                       "syscall(326, fileno $i, 0, fileno $o, 0, 8 << 20, 0) > 0 or die")
    lab.jon.ssh(lab.nodes[0], f"cd {SHARE} && perl -e '{copy_file_range}'").expect(0)
    assert set(pick(collected(lab, "--since", start, "--export", "trial"), "login", "action", "path")) >= {
        ("jon", "read", f"{STORED}/large"), ("jon", "write", f"{STORED}/copied")}
