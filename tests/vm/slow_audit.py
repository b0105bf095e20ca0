"""More of what the tracer and journald log. It takes minutes, so it runs only when named."""

import shlex

import test_audit
from support.audit import HOSTILE, gaps, pick
from test_audit import SHARE, STORED, collected
from vmlab.steps import moment_everywhere

DEEP = "/".join(["d" * 100, "e" * 48, "f" * 255])
lab = test_audit.lab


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


def test_users_cannot_forge_and_nothing_is_lost_in_a_reboot(lab):
    node = lab.nodes[1]
    # A guest's journal is in memory until it has this folder.
    node.run("mkdir -p /var/log/journal && journalctl --flush")
    lab.sparklab("audit", "collect", node)
    start = moment_everywhere(lab)
    lab.jon.ssh(node, """logger -t sshd -p auth.info 'Accepted password for ines from 10.9.9.9 port 1 ssh2'
        logger -t sudo -p authpriv.notice 'ines : PWD=/ ; USER=root ; COMMAND=/bin/forged'""").expect(0)
    lab.ssh("admin", node, "sudo true before", check=True)
    node.run("journalctl --rotate")
    node.reboot()
    lab.ssh("admin", node, "sudo true after", check=True)
    lab.sparklab("audit", "collect", node)
    rows = [row for row in collected(lab, "--since", start, "--node", node) if row["source"] == "node-journal"]
    assert pick(rows, "login", "action") == [("jon", "login"), *[("admin", "login"), ("admin", "sudo")] * 2]
    assert gaps(lab.sparklab, "--since", start, "--node", node) == []


def test_time_without_the_tracer_is_a_gap(lab):
    assert any("tracer was not running" in gap["detail"] for gap in gaps(lab.sparklab, "--export", "trial"))
    start = moment_everywhere(lab)
    lab.server.stop("sparklab-trace")
    lab.sparklab("audit", "collect", "store", expect=3)
    (gap,) = gaps(lab.sparklab, "--export", "trial", "--since", start)
    assert "the tracer does not run" in gap["detail"]
    assert "sparklab-trace" in lab.sparklab("plan", "store", "--check", "--json", expect=3).stdout
    lab.sparklab("audit", "verify")
