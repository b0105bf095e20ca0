"""Signs on a host of what was done to it, whatever sparklab says."""

from .first_steps import ROOT
from .process import wait_until

GANESHA_EXPORTS = "/etc/ganesha/sparklab.conf"
MANAGED = ["/etc", "/var/lib/extrausers", "/home", "/scratch", ROOT]


def _find(host, folders, expression):
    script = f'for f; do [ ! -e "$f" ] || find "$f" {expression} || exit; done'
    return set(host.run(["sh", "-c", script, "-", *folders]).lines)


def inodes(host):
    """Differs once a file or folder was written, replaced or given a mode, even the same one."""
    return _find(host, MANAGED, r"-printf '%p %i %C@\n'")


def contents(host, *folders):
    """The owner, mode and checksum of each file, whenever it was written."""
    return _find(host, folders, r"-type f -printf '%p %U:%G %m\n' -exec md5sum {} +")


def ganesha_reloads(server):
    return server.read("/var/log/ganesha/ganesha.log").count("Received SIGHUP")


def reload_ganesha(server):
    def finished():
        return server.read("/var/log/ganesha/ganesha.log").count("Reread exports complete")

    before = finished()
    server.run("kill -HUP $(cat /run/ganesha/ganesha.pid)")
    wait_until(lambda: finished() > before, what="Ganesha to reload")


def sshd_start(host):
    """Differs once sshd has reloaded, since it then writes its pid file anew."""
    return host.run("stat -c '%i %z' /run/sshd.pid && cat /run/sshd.pid").stdout


def ssh_logins(host):
    return host.read("/var/log/sshd.log").count("Accepted ")


def footprint(lab):
    """Stays the same as long as no host is changed and no service reloaded."""
    marks = {f"{server} reloads {ganesha_reloads(server)}" for server in lab.servers}
    for host in lab.servers + lab.nodes:
        marks |= {f"{host} {mark}" for mark in inodes(host) | {sshd_start(host)}}
    return marks


def passes_quick_check(lab, node):
    """Whether an apply, after one that may renew the node's notes, only looks. Any other step takes a new turn."""
    def turn():
        lab.sparklab("apply", node)
        return node.read("/run/sparklab-host.lock")

    return turn() == turn()
