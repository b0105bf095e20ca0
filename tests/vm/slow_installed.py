"""What needs a real systemd or a real mount: the timers, and the login message without a server."""

import re
import shlex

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


def test_init_switches_the_timers_on_and_their_jobs_run(running_lab):
    guest = running_lab.nodes[1]
    install_on(running_lab, guest)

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
