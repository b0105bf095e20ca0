"""The lab's own realm from the README's five commands on. The tests build on each other."""

import contextlib
import time

import pytest

from support import ROOT, wait_until
from support.first_steps import FIRST_CONTACT, add_node, enroll
from support.health import Checkup, broken
from support.people import local_person
from vmlab.steps import (as_user, end_jobs, keep_ticket, mount_options, reads_note, steady_job, unmount_all,
                         unpack_packages, with_own_tickets)

KEYS = "/var/lib/sparklab-host/keys/by-uid"
USER_SERVICE = "[Service]\nExecStart=touch %h/by-lingering\n[Install]\nWantedBy=default.target\n"
SLURM = """ClusterName=lab
SlurmctldHost={node}(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
StateSaveLocation=/var/spool/slurmctld
MailProg=/bin/true
NodeName={node} NodeAddr=127.0.0.1
PartitionName=all Nodes=ALL Default=YES
"""


@pytest.fixture(scope="module", params=["tcp", "rdma"])
def lab(request, vm_lab):
    """spark02 is not enrolled at first."""
    vm_lab.rebuild()
    lab = vm_lab
    lab.transport = request.param
    lab.sparklab("init")
    lab.sparklab("server", "add", lab.server, "--address", lab.server.address, "--root", ROOT, *FIRST_CONTACT,
                 *(["--transport=tcp", f"--target={lab.server.storage_address}/24"] if request.param == "tcp" else []))
    add_node(lab, lab.nodes[0])
    enroll(lab, lab.nodes[:1])
    lab.ada = local_person(lab, "ada")
    return lab


def mount(lab, path, security):
    way = "proto=rdma,port=20049" if lab.transport == "rdma" else "proto=tcp"
    return f"mount -o vers=4.2,{way},sec={security},retry=0 {lab.server.storage_address}:{path} /mnt"


@contextlib.contextmanager
def with_address_of(lab, thief, victim):
    """As when a cable is moved."""
    def move(node, old, new):
        node.run(f"ip address del {old}/24 dev enp0s3 && ip address add {new}/24 dev enp0s3")
        lab.server.run("ip neighbour flush all")

    for node in thief, victim:
        unmount_all(node)
    move(victim, victim.storage_address, "198.19.1.99")
    move(thief, thief.storage_address, victim.storage_address)
    try:
        yield
    finally:
        unmount_all(thief)
        move(thief, victim.storage_address, thief.storage_address)
        move(victim, "198.19.1.99", victim.storage_address)


def test_a_key_login_writes_its_home(lab):
    lab.ada.ssh(lab.nodes[0], "echo kept >note && chmod 666 note").expect(0)
    assert lab.server.read(f"{lab.ada.stored_home}/note") == "kept\n"
    assert {"sec=krb5", f"proto={lab.transport}"} <= mount_options(lab.nodes[0], lab.ada.home)


def test_a_machine_with_a_nodes_address_reads_nothing(lab):
    node, stranger = lab.nodes
    with with_address_of(lab, stranger, node):
        stranger.run(["rpcinfo", "-a", f"{lab.server.storage_address}.8.1", "-T", "tcp", "100003", "4"])
        for security in "sys", "krb5":
            attempt = stranger.run(f"{mount(lab, f'{ROOT}/home', security)} && {as_user(lab.ada)} cat /mnt/ada/note",
                                   check=False)
            assert not attempt.ok and "kept" not in attempt.stdout


def test_nor_does_an_owner_with_sudo_and_the_keys_from_before(lab):
    node, own = lab.nodes
    ada, olga = lab.ada, local_person(lab, "olga")
    add_node(lab, own)
    with broken(own, "ip rule add dport 2088 prohibit", "ip rule del dport 2088 prohibit"):
        assert "the KDC at 198.19.1.241 does not answer it" in enroll(lab, [own], expect=1).stderr
    enroll(lab, [own])
    assert reads_note(ada, own)
    keep_ticket(own, ada)
    own.run(f"cp -a {KEYS} /root/keys && mv /tmp/krb5cc_{ada.uid} /root/ticket")
    lab.sparklab("node", "assign", own, olga, "--sudo", "--strict", "--yes")
    assert sorted(own.run(["ls", KEYS]).lines) == ["0.keytab", f"{olga.uid}.keytab"]
    olga.ssh(own, "echo mine >note && sudo touch by-root").expect(0)

    def attempts():
        for become in "", as_user(olga), as_user(ada):
            assert "Permission denied" in own.run(f"{become} cat /mnt/ada/note", check=False).stderr

    with with_own_tickets(own), with_address_of(lab, own, node):
        own.run(mount(lab, f"{ROOT}/home", "krb5"))
        assert own.run(f"{as_user(olga)} cat /mnt/olga/note").lines == ["mine"]
        attempts()
        own.run(f"cp -a /root/keys/{ada.uid}.keytab {KEYS}/ && cp -a /root/ticket /tmp/krb5cc_{ada.uid}")
        unmount_all(own)
        own.run(mount(lab, f"{ROOT}/home", "krb5"))
        attempts()
        assert not own.run(f"{as_user(ada)} stat -f /mnt", check=False).ok
    assert reads_note(ada, node)


def test_a_job_outlives_three_tickets_and_the_kdc(lab):
    lab.sparklab("config", "set", "kerberos.ticket_lifetime", 60, "--strict")
    lab.server.run("echo 1 >/proc/net/rpc/auth.rpcsec.context/flush")
    began = int(time.time())

    def tickets():
        return lab.server.run(f"journalctl -u sparklab-kdc --since @{began} | grep -c 'TGS_REQ.*ISSUE.* ada+'",
                              check=False).stdout

    with steady_job(lab.nodes[0], lab.ada) as goes_on:
        lab.server.restart("sparklab-kdc")
        wait_until(lambda: goes_on() or (time.time() > began + 190 and int(tickets()) > 3), timeout=280)
    lab.sparklab("config", "set", "kerberos.ticket_lifetime", 2592000, "--strict")


def test_cron_and_services_reach_the_home(lab):
    node, ada = lab.nodes[0], lab.ada
    node.run(f"systemd-run --wait --uid {ada} -p WorkingDirectory={ada.home} touch by-service && systemctl start cron")
    ada.ssh(node, "echo '* * * * * touch by-cron' | crontab").expect(0)
    wait_until(lambda: lab.server.exists(f"{ada.stored_home}/by-cron"), timeout=200)
    ada.ssh(node, "crontab -r && test -e by-service").expect(0)


def forget_everyone(lab, node):
    """So that what follows has no mount or context from a login to go by."""
    end_jobs(lab)
    unmount_all(node)
    lab.server.run("echo 1 >/proc/net/rpc/auth.rpcsec.context/flush")


def owner_of(lab, name):
    return lab.server.run(["stat", "-c", "%u", f"{lab.ada.stored_home}/{name}"], check=False).stdout.strip()


def test_a_lingering_service_reaches_the_home(lab):
    node, ada = lab.nodes[0], lab.ada
    lab.ssh(ada.login, node, "mkdir -p .config/systemd/user/default.target.wants && cd .config/systemd/user && "
            "cat >own.service && ln -s ../own.service default.target.wants/", key=ada.key, input=USER_SERVICE,
            check=True)
    forget_everyone(lab, node)
    with broken(node, f"systemctl unmask user@.service && loginctl enable-linger {ada}",
                f"loginctl disable-linger {ada}; systemctl stop user@{ada.uid} systemd-logind; "
                "systemctl mask user@.service"):
        wait_until(lambda: owner_of(lab, "by-lingering") == str(ada.uid), timeout=120)


@pytest.fixture(scope="module")
def node_with_daemons(lab):
    unpack_packages(lab, lab.nodes[0], "docker.io", "apparmor", "slurmd", "slurmctld", "slurm-client")
    return lab.nodes[0]


def test_a_docker_container_reaches_the_home_of_its_user_alone(lab, node_with_daemons):
    node, ada = node_with_daemons, lab.ada

    def touch(name, *options):
        return node.run(["docker", "run", "--rm", "--network=none", "-v", "/usr:/usr:ro", "-v", f"{ada.home}:/work",
                         *options, "links", "touch", f"/work/{name}"], check=False)

    forget_everyone(lab, node)
    with broken(node, "systemd-run -u own-docker -p Type=notify -p TimeoutStartSec=120 "
                      "dockerd --iptables=false --bridge=none --group root", "systemctl stop own-docker"):
        node.run("tar -C / -c bin lib lib64 | docker import - links")
        touch("by-docker", "--user", f"{ada.uid}:{ada.uid}").expect(0)
        assert "Permission denied" in touch("by-root").stderr
    assert owner_of(lab, "by-docker") == str(ada.uid)


def test_a_slurm_job_reaches_the_home(lab, node_with_daemons):
    node, ada = node_with_daemons, lab.ada
    node.run("cd /usr/sbin && for name in slurm*-wlm; do ln -s $name ${name%-wlm}; done")
    node.write("/etc/slurm/slurm.conf", SLURM.format(node=node))
    with broken(node, "mkdir -p /var/spool/slurm{d,ctld} && systemd-run -u own-slurmctld slurmctld -D",
                "systemctl stop own-slurmctld"):
        wait_until(lambda: node.run("sinfo", check=False).ok)
        ada.ssh(node, "sbatch --output by-slurm --wrap 'cat note'").expect(0)
        forget_everyone(lab, node)
        with broken(node, "systemd-run -u own-slurmd slurmd -D", "systemctl stop own-slurmd"):
            wait_until(lambda: lab.server.run(["cat", f"{ada.stored_home}/by-slurm"], check=False).lines == ["kept"],
                       timeout=100)
    assert owner_of(lab, "by-slurm") == str(ada.uid)


def test_doctor_names_a_wrong_clock(lab):
    node = lab.nodes[0]
    with broken(node, "date -s '+20 minutes'", "date -s '-20 minutes'"):
        checkup = Checkup(lab, node)
    assert checkup.status(node, "clock") == "fail"
    assert checkup.status(node, "tickets") == "ok", "the node goes by the KDC's time"


def test_the_realm_comes_back_from_a_backup(lab):
    lab.sparklab("db", "backup", "realm.zip")
    lab.ctl.run("rm -r /var/lib/sparklab")
    lab.server.run("systemctl stop sparklab-kdc && cd /var/lib/sparklab-host && rm -r kdc /etc/krb5.keytab")
    lab.sparklab("db", "restore", "realm.zip", "--yes", expect=(0, 3))
    lab.sparklab("apply", "--force", lab.server)
    lab.server.run("echo 1 >/proc/net/rpc/auth.rpcsec.context/flush")
    assert reads_note(lab.ada, lab.nodes[0])


def test_hosts_reboot_without_the_controller(lab):
    """sparklab runs only when a test calls it, so it is as good as off."""
    node = lab.nodes[0]
    end_jobs(lab)
    node.reboot()
    assert reads_note(lab.ada, node)
    if lab.transport == "tcp":
        with steady_job(node, lab.ada):
            lab.server.reboot()
            wait_until(lambda: node.run(f"{as_user(lab.ada)} touch {lab.ada.home}/after").ok)


def test_a_quarantined_nodes_keys_are_void_for_good(lab):
    node, ada = lab.nodes[0], lab.ada
    node.run(f"cp {KEYS}/{ada.uid}.keytab /root/stolen")
    lab.sparklab("node", "quarantine", node, "--strict")
    assert not node.run(["ls", KEYS]).lines
    lab.sparklab("node", "resume", node, "--strict")
    wait_until(lambda: reads_note(ada, node), timeout=200)
    log_in = ("KRB5_CONFIG=/etc/sparklab-realm/krb5.conf kinit -c MEMORY: -k -t /root/stolen "
              "$(klist -k /root/stolen | awk 'END { print $2 }')")
    assert "not found in Kerberos database" in node.run(log_in, check=False).stderr


def test_removal_leaves_no_key(lab):
    node = lab.nodes[0]
    lab.sparklab("node", "remove", ",".join(map(str, lab.nodes)), "--force", "--yes", "--strict")
    lab.sparklab("server", "remove", lab.server, "--force", "--yes", "--strict")
    for host in node, lab.server:
        left = host.run("ls -d /etc/krb5.keytab /etc/sparklab-realm/* /var/lib/sparklab-host/{keys,kdc,principals}; "
                        "pgrep -a krb5kdc; grep -l sparklab /etc/hosts", check=False)
        assert not left.lines
    assert lab.server.read(f"{lab.ada.stored_home}/note") == "kept\n"
