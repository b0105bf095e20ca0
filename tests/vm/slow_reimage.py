"""A reinstall over the network: UEFI, dnsmasq, GRUB, the installer, and a golden image."""

import shutil

import pytest

from support import wait_until
from support.first_steps import add_server, configure, enroll
from support.people import local_person
from support.program import judge
from vmlab import uefi
from vmlab.machine import KERNEL_OPTIONS

SLOW = 900
DNSMASQ = """port=0
log-dhcp
dhcp-authoritative
no-ping
dhcp-range=198.18.0.0,static,255.255.252.0
dhcp-range=198.19.1.0,static,255.255.255.0
dhcp-option=option:router
"""


def prepare_controller(lab, guests):
    """Gives the command for the site's dnsmasq, with the lines that sparklab prints for it."""
    golden, tftp, templates = uefi.golden(), lab.work / "tftp", lab.work / "templates/reimage"
    (tftp / "grub/x86_64-efi").mkdir(parents=True)
    shutil.copy(uefi.HTTP_MODULE, tftp / "grub/x86_64-efi")
    shutil.copy(uefi.NETWORK_GRUB, tftp)
    templates.mkdir(parents=True)
    quick = KERNEL_OPTIONS[KERNEL_OPTIONS.index("console="):]
    (templates / "golden.cmdline").write_text(f"{quick} sparklab.url={{{{url}}}} sparklab.mac={{{{mac}}}}\n")
    lab.sparklab("init")
    configure(lab, {"reimage.tftp_root": tftp, "reimage.boot_file": uefi.NETWORK_GRUB.name,
                    "lab.templates": templates.parent, "ssh.timeout": 120})
    lab.sparklab("image", "add", "golden", golden / "golden.raw", "--vendor", "lab computers",
                 "--kernel", golden / "kernel", "--initrd", golden / "initrd")
    for guest in guests:
        lab.sparklab("node", "add", guest, "--address", guest.address, "--mac", guest.mac,
                     "--storage-address", guest.storage_address)
    storage = "".join(f"dhcp-host={guest.storage_mac},{guest.storage_address}\n" for guest in guests)
    printed = lab.sparklab("inventory", "--format", "dnsmasq").stdout + lab.sparklab("image", "dnsmasq").stdout
    config = lab.file("dnsmasq.conf", DNSMASQ + storage + printed)
    return ["dnsmasq", "--keep-in-foreground", "--user=root", f"--conf-file={config}",
            f"--log-facility={lab.work}/dnsmasq.log"]


def identity(guest):
    return guest.run("cut -d' ' -f1,2 /etc/ssh/ssh_host_ed25519_key.pub; cat /etc/machine-id").lines


@pytest.fixture
def lab(stock_vm_lab):
    """Has a node that boots its disk first, and a bystander that boots from the network first."""
    lab = stock_vm_lab
    while lab.nodes:
        lab.nodes.pop().stop()
    lab.node = uefi.UefiGuest(lab, 3, network_first=False)
    lab.bystander = uefi.UefiGuest(lab, 4, network_first=True)
    lab.hosts += [lab.node, lab.bystander]
    with lab.ctl.spawn(prepare_controller(lab, [lab.node, lab.bystander])):
        yield lab


def give_to_ada_with_root(lab):
    node = lab.node
    node.power_on()
    lab.ada, lab.bob = local_person(lab, "ada", "--no-apply"), local_person(lab, "bob", "--no-apply")
    lab.sparklab("node", "assign", node, lab.ada, "--sudo", "--no-apply", "--yes")
    add_server(lab)
    node.start()
    node.run("install -d -o admin /home/admin/.ssh && install -o admin /dev/stdin /home/admin/.ssh/authorized_keys",
             input=lab.ctl.read("/root/.ssh/id_ed25519.pub"))
    enroll(lab, [node], "--strict")
    lab.ada.ssh(node, "echo thesis >notes && echo old | sudo tee /marker").expect(0)
    lab.golden_identity = identity(node)


def reimage_while_the_bystander_netboots(lab):
    node, bystander = lab.node, lab.bystander
    entry = lab.work / f"tftp/grub/sparklab/{node.mac}.cfg"
    with lab.ctl.spawn(lab.sparklab_argv("node", "reimage", node, "--yes", "--timeout", SLOW)) as command:
        def wait_for(condition):
            wait_until(lambda: condition() or not command.running, SLOW)
            assert command.running, command.wait()

        wait_for(entry.exists)
        lab.stale_entry = entry, entry.read_text()
        bystander.power_on()
        wait_for(lambda: "sparklab: writing" in node.console)
        assert not entry.exists()
        assert node.storage_address not in lab.server.run("exportfs -v").stdout
        bystander.start()
        assert f"grub.cfg to {bystander.address}" in (lab.work / "dnsmasq.log").read_text()
        assert identity(bystander) == lab.golden_identity and "sparklab:" not in bystander.console
        bystander.stop()
        return judge(command.wait(timeout=SLOW), 0)


def check_new_system(lab):
    node, ada = lab.node, lab.ada
    key, machine_id = identity(node)
    assert not node.exists("/marker") and not {key, machine_id} & set(lab.golden_identity)
    shown = lab.sparklab("node", "show", node, "--json").json
    assert (shown["state"], shown["serial"], shown["host_key"]) == ("ready", node.serial, key)
    assert int(node.run("df --output=size -m /").lines[1]) > 800
    assert ada.ssh(node, "cat notes; ls -A | grep sparklab-verify").lines == ["thesis"]


def hand_to_bob(lab):
    node, ada, bob = lab.node, lab.ada, lab.bob
    lab.sparklab("node", "assign", node, bob, "--sudo", "--strict", "--yes")
    assert not ada.can_log_in(node)
    mount = f"mount -o vers=4.2,proto=rdma,port=20049,retry=0 {lab.server.storage_address}:{ada.stored_home} /mnt"
    attempt = bob.ssh(node, f"touch mine && ls; sudo cat {ada.home}/notes; sudo {mount}")
    assert attempt.lines == ["mine"] and attempt.stderr.count("No such file") == 2


def netboot_into_what_a_killed_sparklab_leaves(lab):
    node, (entry, text) = lab.node, lab.stale_entry
    node.stop()
    entry.write_text(text)
    seen = len(node.console)
    node.power_on(network_first=True)
    wait_until(lambda: "File(BOOTX64.efi)" in node.console[seen:], SLOW)
    assert (lab.work / "dnsmasq.log").read_text().count(f"sent {entry} ") == 2


def test_a_node_is_reinstalled_by_one_command_and_no_other_is(lab):
    give_to_ada_with_root(lab)
    lab.sparklab("node", "release", lab.node, "--no-apply", "--yes")
    lab.sparklab("node", "assign", lab.node, lab.bob, expect=4)
    report = reimage_while_the_bystander_netboots(lab)
    assert "ada wrote to store over rdma, through the automounter" in report.stdout
    check_new_system(lab)
    hand_to_bob(lab)
    netboot_into_what_a_killed_sparklab_leaves(lab)
