"""The owner of two stock Sparks follows the ten-minute guide."""

import re

import pytest

from support import guide
from support.terminal import answer_all
from vmlab.steps import mount_options

PASSWORD = "her own password"


def unbox(guest, uid, cable):
    """olive is the first account, and sudo wants her password. The cable has only a link-local address."""
    guest.run(f"""set -e; usermod -l olive -u {uid} -d /home/olive -m admin; groupmod -n olive admin
        rm /etc/sudoers.d/admin /etc/netplan/20-storage.yaml; echo 'olive:{PASSWORD}' | chpasswd
        ip address flush dev enp0s3; ip address add {cable}/16 dev enp0s3 scope link""")


@pytest.mark.parametrize("has_store", [False, True], ids=["a Spark is the server", "her uids differ"])
def test_from_nothing_to_a_shared_folder(vm_lab, has_store):
    vm_lab.rebuild()
    lab = vm_lab
    first, second = lab.nodes
    server = lab.server if has_store else first
    unbox(first, 1000, "169.254.31.1")
    unbox(second, 1001 if has_store else 1000, "169.254.77.2")
    changes = {"10.0.0.2": server.address, "ssh.user olive": "ssh.user olive"}
    if has_store:
        # Someone else is 1000 there.
        server.run("ip address flush dev enp0s3 && ip address add 169.254.9.9/16 dev enp0s3 scope link")
        changes["--root /srv/lab"] = "--root /srv/lab --ssh-user admin"
    for one, other in (server, second), (second, server):
        one.run(f"ip route add prohibit {other.address}")

    lab.ctl.write("/root/.ssh/config", "StrictHostKeyChecking accept-new\n")
    shown = {command: answer_all(lab, command, {"Password of olive": PASSWORD, "[y/N]": "y"})
             for command in guide.commands(lab, changes)}
    assert "keeps its login" in shown["sudo sparklab user add olive"]
    assert re.search(r"uid=\d+\(ada\)", "".join(shown.values()))

    def olive(node, command):
        return lab.ssh("olive", node, command, check=True).lines

    server.write("/srv/lab/share/imagenet/labels", "cat\n")
    lab.sparklab("export", "add", "work", "--no-apply")
    lab.sparklab("export", "grant", "work", "--group", "everyone", "--rw", "--strict")
    for node in lab.nodes:
        node.run("command -v rsync || { apt-get update && apt-get install --yes rsync; }")
        assert olive(node, f"pwd; sudo -n true || echo {PASSWORD} | sudo -S -p '' id -u") == ["/home/olive", "0"]
        assert olive(node, "cat /lab/share/imagenet/labels; ! touch /lab/share/imagenet/more") == ["cat"]
        olive(node, f"echo {node} >>/lab/share/work/log; mkdir -p data; touch data/{node}"
                    " && rsync -a data /lab/home/olive && cp -p data/* /lab/home/olive")
    for node in lab.nodes:
        assert olive(node, f"cd /lab/home/olive; test -O . && test -O {first} && stat -c %U data/*") == ["olive"] * 2
        assert olive(node, "! ls /lab/home/ada && cat /lab/share/work/log") == [str(first), str(second)]
    options = mount_options(second, "/lab/home/olive")
    assert "sec=krb5" in options and any(option.startswith("addr=169.254.") for option in options)
    ada = ["ssh", "-i", "/root/ada", "-o", "BatchMode=yes", f"ada@{second.address}"]
    assert lab.ctl.run([*ada, "! ls /lab/home/olive && stat -c %U /lab/share/work/log"]).lines == ["olive"]
    assert lab.sparklab("why", "olive", "--export", "work", "--node", "spark2").ok
    lab.sparklab("doctor")

    lab.sparklab("user", "suspend", "olive", "--strict")
    for node in lab.nodes:
        assert olive(node, "! touch /lab/home/olive/late /lab/share/work/late && pwd") == ["/home/olive"]
    assert not server.exists("/srv/lab/home/olive/late") and not server.exists("/srv/lab/share/work/late")

    lab.sparklab("node", "remove", "spark[1-2]", "--yes", "--strict")
    assert [node.run("id sparklab", check=False).ok for node in lab.nodes] == [not has_store, False]
    assert all(olive(node, "ls data") == [str(node)] for node in lab.nodes)
    lab.sparklab("plan", "--check")
