"""What needs a real systemd or a real mount: the timers, the login message, a state on NFS."""

import re
import shlex

import pytest

from support import PROGRAM, run, wait_until
from vmlab.steps import add_people

TIMERS = [f"sparklab-{job}.timer" for job in ("sync", "collect", "metrics", "backup")]


def test_the_message_shows_the_quota_and_does_not_wait_for_a_dead_server(running_lab):
    lab, node = running_lab, running_lab.nodes[0]
    [wen] = add_people(lab, "wen", options=("--quota", "64M"))
    message = wen.ssh(node, "head -c 16M /dev/zero >data && sync data && /etc/sparklab-node/welcome").expect(0)
    assert re.search(r"/lab/home/wen \(2[56]% full, 4[78]M free of 64M\)", message.stdout)

    # sshd itself would wait for the home, so the shell is there before the server goes.
    shell = (f"cd {wen.home} && : >/tmp/inside && until [ -e /tmp/gone ]; do sleep 0.2; done;"
             " . /etc/profile.d/sparklab.sh")
    terminal = shlex.join(["runuser", "-u", "wen", "--", "env", "HOME=/", "bash", "--norc", "-ic", shell])
    with node.spawn(["script", "-qec", terminal, "/dev/null"]) as login:
        wait_until(lambda: node.exists("/tmp/inside"), timeout=120)
        lab.server.stop("nfs-server")
        try:
            node.write("/tmp/gone", "")
            shown = login.wait(timeout=60).stdout
        finally:
            lab.server.start("nfs-server")
    assert "the server does not answer" in shown and "/scratch/wen" in shown


def install_on(lab, guest):
    """Copies this build there, with the libraries that the guest lacks."""
    stage = lab.work / "stage"
    run(["make", "-C", PROGRAM.parent, "install", f"DESTDIR={stage}"])
    needed = re.findall(r"=> (/\S+)", run(["ldd", PROGRAM]).stdout)
    lacking = guest.run(f"for file in {' '.join(needed)}; do test -e $file || echo $file; done").lines
    run(["cp", "-L", *lacking, stage / "usr/local/lib"])
    unpack = lab.ssh_argv("admin", guest, "sudo tar -C /usr/local -xmf - && sudo ldconfig")
    lab.ctl.run(f"tar -C {stage}/usr/local --exclude='libspark.*' -cf - bin lib | {shlex.join(map(str, unpack))}")


@pytest.fixture(scope="module")
def guest(running_lab):
    install_on(running_lab, running_lab.nodes[1])
    return running_lab.nodes[1]


def test_a_state_in_a_home_on_nfs_is_refused(running_lab, guest):
    [ida] = add_people(running_lab, "ida")
    local = "/scratch/ida"

    def sparklab(config, words):
        return ida.ssh(guest, f"sparklab --config {local}/{config}.conf {words}")

    assert "is on NFS" in sparklab("new", f"init --state-dir {ida.home}/new").expect(4).stderr
    sparklab("lab", f"init --state-dir {local}/state").expect(0)
    sparklab("lab", "user add dee").expect(0)
    sparklab("lab", f"db backup {local}/backup").expect(0)
    assert "is on NFS" in sparklab("new", f"db restore {local}/backup --state-dir {ida.home}/new").expect(4).stderr
    assert not running_lab.server.exists(f"{ida.stored_home}/new/records.db")

    ida.ssh(guest, f"mv {local}/state ~/moved && ln -s ~/moved {local}/state").expect(0)
    assert "is on NFS" in sparklab("lab", "user list").expect(4).stderr
    ida.ssh(guest, f"rm {local}/state && mv ~/moved {local}/state").expect(0)
    assert "dee" in sparklab("lab", "user list").expect(0).stdout


def test_init_switches_the_timers_on_and_their_jobs_run(guest):
    def states(question):
        return set(guest.run(["systemctl", question, *TIMERS], check=False).lines)

    guest.run("sparklab --config /root/trial.conf init --state-dir /root/trial && sparklab init --no-timers")
    assert states("is-enabled") == {"disabled"}
    assert "are on" in guest.run("sparklab init").stderr
    try:
        assert states("is-enabled") == {"enabled"} and states("is-active") == {"active"}
        guest.run("mkdir -p /var/lib/prometheus/node-exporter")
        for service in (timer.replace(".timer", ".service") for timer in TIMERS):
            guest.run(["systemctl", "start", service])
            # A unit whose condition fails "starts" too, but has no process that exited.
            ending = guest.run(["systemctl", "show", "-p", "ExecMainCode,ExecMainStatus", service])
            assert ending.lines == ["ExecMainCode=1", "ExecMainStatus=0"], service
        assert "sparklab_users" in guest.read("/var/lib/prometheus/node-exporter/sparklab.prom")
        assert guest.run("find /var/backups/sparklab -type f -size +0").lines
    finally:
        guest.run(["systemctl", "disable", "--now", *TIMERS])
