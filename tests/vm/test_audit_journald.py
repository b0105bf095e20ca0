"""Logins and sudo, as a node's journald keeps them."""

from support.audit import events, gaps, pick
from vmlab.steps import add_people, moment_everywhere


def test_users_cannot_forge_and_nothing_is_lost_in_a_reboot(running_lab):
    lab, node = running_lab, running_lab.nodes[1]
    joan, = add_people(lab, "joan")
    # A guest's journal is in memory until it has this folder.
    node.run("mkdir -p /var/log/journal && journalctl --flush")
    lab.sparklab("audit", "collect")
    start = moment_everywhere(lab)
    joan.ssh(node, """logger -t sshd -p auth.info 'Accepted password for ines from 10.9.9.9 port 1 ssh2'
        logger -t sudo -p authpriv.notice 'ines : PWD=/ ; USER=root ; COMMAND=/bin/forged'""").expect(0)
    lab.ssh("admin", node, "sudo true before", check=True)
    node.run("journalctl --rotate")
    node.reboot()
    lab.ssh("admin", node, "sudo true after", check=True)
    lab.sparklab("audit", "collect", node)
    lab.sparklab("audit", "collect")
    rows = [row for row in events(lab.sparklab, "--since", start) if row["source"] == "node-journal"]
    assert pick(rows, "login", "action") == [("joan", "login"), *[("admin", "login"), ("admin", "sudo")] * 2]
    assert gaps(lab.sparklab, "--since", start) == []
