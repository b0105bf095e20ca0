"""If `ssh HOST` works for the person who runs sudo, so do enrolment and every later apply."""

import pytest

from support import add_server, enroll, local_person
from support.terminal import converse

SUDO = {"SUDO_USER": "olive"}
PASSPHRASE = "plum kettle 42"
KEYS = "/home/admin/.ssh/authorized_keys"


@pytest.fixture(scope="module")
def lab(make_module_lab):
    """olive has an RSA key with a passphrase. Her key is the only one that the nodes take."""
    lab = make_module_lab(nodes=6)
    lab.sparklab("init")
    add_server(lab)
    lab.ada = local_person(lab, "ada")
    lab.ctl.run("useradd -m olive")
    as_olive(lab, f"mkdir -m 700 .ssh && ssh-keygen -q -t rsa -b 2048 -a 1 -N '{PASSPHRASE}' -f .ssh/work")
    for node in lab.nodes:
        node.write(KEYS, lab.ctl.read("/home/olive/.ssh/work.pub"))
    return lab


def as_olive(lab, command, **options):
    return lab.ctl.run(["runuser", "-u", "olive", "--", "sh", "-c", f"cd && {command}"], **options)


def configure(lab, text):
    as_olive(lab, "cat >.ssh/config", input=f"{text}\nHost *\n User admin\n IdentityFile ~/.ssh/work\n")


def know(lab, node, type="ed25519"):
    key = node.read(f"/etc/ssh/ssh_host_{type}_key.pub")
    as_olive(lab, "cat >>.ssh/known_hosts && ssh-keygen -qH", input=f"{node.address} {key}")


def show(lab, node):
    return lab.sparklab("node", "show", node, "--json").json


def assert_apply_reaches(lab, name, node):
    node.run("rm /var/lib/extrausers/passwd")
    lab.sparklab("apply", name)
    assert node.run("id -u ada").lines == [str(lab.ada.uid)]


def test_aliases_known_hosts_and_one_passphrase(lab):
    first, second = lab.nodes[:2]
    configure(lab, f"""Match exec "id -un >>/tmp/who"
                       Host gb10-a\n HostName {first.address}\n RemoteCommand tmux\n RequestTTY force
                       Host gb10-b\n HostName {second.address}""")
    lab.sparklab("node", "add", "gb10-a")
    lab.sparklab("node", "add", "gb10-b", "--address", second.address)
    command = ["node", "enroll", "gb10-a,gb10-b"]
    know(lab, first)
    assert "--accept-new" in lab.sparklab(*command, env=SUDO, expect=4).stderr
    know(lab, second, "ecdsa")
    assert ".ssh/work' needs a passphrase" in lab.sparklab(*command, env=SUDO, expect=1).stdout

    shown = converse(lab, command, [("passphrase for key", PASSPHRASE)], env=SUDO).stderr
    assert shown.count("passphrase") == 1 and PASSPHRASE not in shown
    assert set(lab.ctl.read("/tmp/who").split()) == {"olive"}
    as_olive(lab, "rm .ssh/config")
    assert_apply_reaches(lab, "gb10-a", first)
    assert lab.ada.can_log_in(second) and not lab.ctl.run("find /tmp -name 'sparklab-ssh-*'").stdout
    lab.sparklab("node", "add", "gb10-a", "--address", "gb10-a")
    lab.sparklab("node", "set", "gb10-a", "--address", first.address)
    assert show(lab, "gb10-a")["ssh_host"] is None


def test_a_jump_host_and_an_agent_that_sudo_has_dropped(lab):
    node, gate = lab.nodes[2:4]
    lab.ctl.run(f"ip route add unreachable {node.address}")
    configure(lab, f"Host gate\n HostName {gate.address}\nHost inner\n HostName {node.address}\n ProxyJump gate")
    know(lab, gate)
    know(lab, node)
    as_olive(lab, f"cp .ssh/work open && ssh-keygen -qp -P '{PASSPHRASE}' -N '' -f open && "
                  "ssh-agent -a agent >/dev/null && SSH_AUTH_SOCK=agent ssh-add -q open && rm open")
    lab.sparklab("node", "add", "inner")
    sudo = ["env", "SSH_AUTH_SOCK=/home/olive/agent", "sh", "-c", 'env -u SSH_AUTH_SOCK "$@"; exit', "sh",
            *lab.sparklab_argv("node", "enroll", "inner", env=SUDO)]
    before = gate.read(KEYS)
    assert "--yes adds a key" in lab.ctl.run(sudo, check=False).expect(1).stdout
    assert gate.read(KEYS) == before and not node.exists("/var/lib/sparklab-host/machine")

    lab.ctl.run([*sudo, "--yes"])
    as_olive(lab, "rm agent")
    assert_apply_reaches(lab, "inner", node)
    with_key = "ssh -oBatchMode=yes -i .ssh/sparklab-gate-22"
    assert as_olive(lab, f"{with_key} gate id", check=False).status == 1
    assert "prohibited" in as_olive(lab, f"{with_key} -W {lab.server.address}:2049 gate", check=False).stderr


def test_roots_agent_serves_and_a_broken_config_is_passed_over(lab):
    node = lab.nodes[5]
    command = ["node", "enroll", node, "--ssh-user", "admin", "--accept-new"]
    lab.sparklab("node", "add", node, "--address", node.address)
    configure(lab, "")
    lab.ctl.run("cd /root && ssh-keygen -q -t ed25519 -N '' -f key && ssh-agent -a /root/agent >/dev/null && "
                "SSH_AUTH_SOCK=agent ssh-add -q key && rm key")
    node.write(KEYS, lab.ctl.read("/root/key.pub"))
    lab.sparklab(*command, env={**SUDO, "SSH_AUTH_SOCK": "/root/agent"})

    node.write(KEYS, "")
    configure(lab, "UseKeychain yes")
    shown = converse(lab, command, [("Password of admin", lab.info["admin"]["password"])], env=SUDO).stderr
    assert "is not used" in shown
    assert_apply_reaches(lab, node, node)


def test_a_proxy_runs_as_its_owner_and_any_mac_serves(lab):
    node = lab.nodes[4]
    node.write("/etc/ssh/sshd_config.d/10-site.conf", "MACs umac-128-etm@openssh.com\nCiphers aes256-ctr\n")
    node.restart("sshd")
    node.write(KEYS, lab.ctl.read("/root/.ssh/id_ed25519.pub"))
    relay = "bash -c 'exec 3<>/dev/tcp/%h/%p; cat <&3 & exec cat >&3'"
    lab.sparklab("node", "add", "far")
    configure(lab, f"Host far\n HostName {node.address}\n ProxyCommand {relay} 2>>/tmp/by-%n-%r-$(id -un)")
    node.run("rm /etc/sudoers.d/admin")
    converse(lab, ["node", "enroll", "far", "--accept-new"], [("for sudo", lab.info["admin"]["password"])], env=SUDO)
    assert_apply_reaches(lab, "far", node)
    assert lab.ctl.run("echo /tmp/by-*").lines == ["/tmp/by-far-admin-olive"]

    lab.ctl.run("userdel -f olive")
    assert "olive" in lab.sparklab("apply", "far", expect=3).stdout
    enroll(lab, ["far"])
    assert show(lab, "far")["ssh_proxy"] is None
    assert_apply_reaches(lab, "far", node)
