"""Reimaging with real hosts. The tests play the site's installer, and each leaves the nodes in service."""

import base64
import re

import pytest
import yaml

from support import wait_until
from support.first_steps import add_node, add_server, configure, enroll
from support.health import broken
from support.people import local_person
from support.program import judge
from support.reimage import (DGX_LAYER, hook_calls, install, install_hook, make_iso, power_hook, read_until, set_serial,
                             set_up_system, wipe)
from support.reports import journal
from support.terminal import converse

NOTES = {"drain": "closing logins", "withdraw": "withdrawing", "arm": "arming", "reboot": "starting the install",
         "install": "old system is running", "host-key": "checking the new system", "configure": "configuring",
         "verify": "verifying", "service": "returning to service"}
ORDER = [*NOTES, None]


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab(nodes=2)
    lab.sparklab("init")
    configure(lab, {"reimage.install_hook": install_hook(lab), "reimage.method": "hook", "reimage.warning": 1,
                    "ssh.timeout": 8})
    lab.ada, lab.bob = local_person(lab, "ada"), local_person(lab, "bob")
    for node in lab.nodes:
        set_serial(node, node.name.upper())
        add_node(lab, node)
    add_server(lab)
    enroll(lab, lab.nodes)
    lab.ada.nfs("spark01").write(f"{lab.ada.home}/thesis", "chapter one")
    lab.thesis = lab.ada.nfs("spark01").resolve(f"{lab.ada.home}/thesis")
    return lab


@pytest.fixture(autouse=True)
def no_earlier_hook_calls(lab):
    hook_calls(lab)


def show(lab, node):
    return lab.sparklab("node", "show", node, "--json").json


def reimage(lab, hosts, *options, expect=0):
    return lab.sparklab("node", "reimage", hosts, "--yes", *options, expect=expect)


def start(lab, hosts, *options):
    return lab.ctl.spawn(lab.sparklab_argv("node", "reimage", hosts, "--yes", *options))


def wait_until_gone(lab):
    """A killed sparklab may outlive what started it by a moment, and keep its lock."""
    wait_until(lambda: not lab.ctl.run("pgrep -x sparklab", check=False).ok)


def host_key(node):
    return " ".join(node.read("/etc/ssh/ssh_host_ed25519_key.pub").split()[:2])


def take_order(lab, node):
    order = lab.work / f"{node}.setup"
    setup = order.read_text()
    order.unlink()
    return setup


def test_the_check_refuses_before_anything_changes(lab):
    node, before = lab.nodes[0], journal(lab)
    node.write("/scratch/ada/results", "x" * 20000)
    node.write("/scratch/bob/.cache/model", "x")
    asked = lab.sparklab("node", "reimage", node, expect=4).stderr
    assert "--yes" in asked and re.search(r"will lose .*/scratch/ada \(\d+K\), /scratch/bob", asked)
    assert "node.reimage" in reimage(lab, node, "--dry-run").stdout

    set_serial(node, "OTHER")
    assert "its serial is OTHER, not SPARK01" in reimage(lab, "spark[01-02]", "--force", expect=4).stderr
    set_serial(node, "SPARK01")
    lab.ada.start_job(node)
    assert "in use by ada" in reimage(lab, node, expect=4).stderr
    assert lab.ada.has_job(node)
    lab.ada.ssh(node, "kill -KILL -1")
    assert journal(lab) == before and hook_calls(lab) == []


def test_a_reset_warns_ends_logins_and_clears_what_users_left(lab):
    node, ada = lab.nodes[0], lab.ada
    key = host_key(node)
    ada.start_job(node)
    node.run("mkdir -m 1777 /tmp/common /srv/saved && touch /tmp/roots")
    node.run(f"mkdir /scratch/site && mount -t tmpfs -o uid={ada.uid} site /scratch/site && touch /scratch/site/kept")
    # This must not keep the node from being verified.
    lab.server.run(f"mkdir {ada.stored_home}/.sparklab-verify-{{1,2,3}}.x")
    left = ["/scratch/ada/containers", f"/tmp/krb5cc_{ada.uid}", "/tmp/common/a b", "/tmp/roots ",
            "/var/tmp/x", "/dev/shm/x"]
    ada.ssh(node, "ipcmk -M 1024 && touch " + " ".join(f"'{path}'" for path in left)).expect(0)
    login = lab.ssh_argv("ada", node, "trap '' HUP; trap 'touch /srv/saved/work; exit' TERM; "
                         "touch /tmp/in; sleep 999 & wait", ada.key)
    with lab.ctl.spawn([login[0], "-tt", *login[1:]]) as session:
        wait_until(lambda: node.exists("/tmp/in"))
        assert "cannot remove all of" in reimage(lab, node, "--method", "reset", "--force").stderr
        seen = session.wait().stdout
    lab.server.run(f"rmdir {ada.stored_home}/.sparklab-verify-*.x")
    assert node.exists("/scratch/site/kept")
    assert "spark01 is being reset" in seen and node.exists("/srv/saved/work")
    assert not ada.has_job(node) and not any(map(node.exists, left))
    assert str(ada.uid) not in node.read("/proc/sysvipc/shm")
    assert node.exists("/tmp/roots") and host_key(node) == key
    assert ada.ssh(node, "touch /scratch/ada/new").ok


def test_killed_at_each_step_it_finishes_and_root_is_forgotten(lab):
    node, ada, bob = lab.nodes[0], lab.ada, lab.bob
    old_key = host_key(node)
    lab.sparklab("node", "assign", node, bob, "--sudo", "--yes")
    node.start("syslog")
    node.restart("sshd")
    bob.ssh(node, "sudo touch /marker").expect(0)
    lab.sparklab("node", "release", node, "--no-apply", "--yes")
    assert "bob has had root" in reimage(lab, node, "--method", "reset", expect=4).stderr

    def kill_at(*steps):
        """A run that outruns its kill has passed the next step too, which is then left out."""
        step = steps[0]
        while step in steps:
            with start(lab, node, "--reason", "end of term") as command:
                read_until(command, NOTES[step])
            wait_until_gone(lab)
            stopped_at = show(lab, node)["reimage_step"]
            assert ORDER.index(stopped_at) >= ORDER.index(step)
            step = stopped_at if stopped_at != step else ORDER[ORDER.index(step) + 1]
        return stopped_at

    assert kill_at("drain", "withdraw", "arm", "reboot", "install") == "install"
    assert not ada.nfs(node).can_read(lab.thesis)
    install(lab, node, take_order(lab, node))
    if kill_at("host-key", "configure", "verify", "service"):
        reimage(lab, node)

    assert [call[:2] for call in hook_calls(lab)] == [["install", "spark01"]]
    shown = show(lab, node)
    assert (shown["state"], shown["pending"], shown["host_key"]) == ("ready", False, host_key(node))
    assert host_key(node) != old_key and not node.exists("/marker")
    assert ada.can_log_in(node) and ada.nfs(node).read(f"{ada.home}/thesis") == "chapter one"
    assert "sparklab-verify" not in lab.server.run(["ls", "-A", ada.stored_home]).stdout
    assert lab.ctl.run("ls -A /var/lib/sparklab/secrets/reimage").lines == []

    told = {entry["action"]: entry for entry in journal(lab)}
    assert told["node.reimage"]["reason"] == "end of term" and "SHA256:" in told["node.host-key"]["detail"]
    assert "ada wrote to nfs1 over tcp" in told["node.verify"]["detail"]
    node.start("syslog")
    node.restart("sshd")
    assert ada.can_log_in(node)
    lab.sparklab("audit", "collect", node)
    logins = [event["login"] for event in lab.sparklab("audit", "access", "--node", node, "--json").json
              if event["action"] == "login"]
    assert (logins.count("bob"), logins.count("ada")) == (1, 1)
    lab.sparklab("audit", "verify")


def test_a_host_key_needs_the_token_the_serial_and_a_new_system(lab):
    node = lab.nodes[1]
    pinned = show(lab, node)["host_key"]

    def refusal():
        result = reimage(lab, node, "--timeout", 1, expect=1)
        assert show(lab, node)["host_key"] == pinned
        return result.stdout

    assert "step install: no new system came in time" in refusal()
    setup = take_order(lab, node)
    assert "still has the old system" in node.run("sh", input=setup, check=False).stderr
    assert "no port has the MAC" in lab.nodes[0].run("sh", input=setup, check=False).stderr

    install(lab, node, re.sub(r"(?m)^token=.*", f"token={'0' * 32}", setup))
    assert "without this reimage's token" in refusal()
    assert "is being reimaged" in enroll(lab, [node], "--new-host-key", expect=4).stderr
    assert "cannot go back to service" in reimage(lab, node, "--cancel", expect=4).stderr
    set_serial(node, "OTHER")
    set_up_system(node, setup)
    assert "step host-key: its host key is not accepted: its serial is OTHER" in refusal()
    assert not lab.ada.nfs(node).can_read(lab.thesis)

    set_serial(node, "SPARK02")
    reimage(lab, node)
    assert lab.ada.can_log_in(node) and len(hook_calls(lab)) == 1


def test_a_failed_verify_keeps_one_node_out_and_the_row_resumes_without_the_other(lab):
    good, bad = lab.nodes
    with start(lab, "spark[01-02]") as command:
        read_until(command, "old system is running")
        assert "another sparklab" in reimage(lab, bad, expect=4).stderr
        install(lab, good, take_order(lab, good))
        wipe(lab, bad)
        bad.run("nft add table ip t; nft 'add chain ip t c { type filter hook output priority 0; }';"
                "nft add rule ip t c tcp dport 2049 reject with tcp reset")
        set_up_system(bad, take_order(lab, bad))
        result = judge(command.wait(), 1)
    assert "step verify" in result.stdout and "the same command resumes" in result.stderr
    assert "reimaging [" not in result.stderr
    bad.run("nft delete table ip t")
    assert (show(lab, good)["state"], show(lab, bad)["reimage_step"]) == ("ready", "verify")
    assert not lab.ada.can_log_in(bad) and not lab.ada.nfs(bad).can_read(lab.thesis)
    assert "spark02: out of service" in lab.sparklab("status", expect=None).stdout

    good.write("/marker", "")
    assert "separate commands" in reimage(lab, "spark[01-02]", "--restart", expect=4).stderr
    assert "spark01 was finished" in reimage(lab, "spark[01-02]").stderr
    assert good.exists("/marker") and lab.ada.can_log_in(bad) and len(hook_calls(lab)) == 2


def test_a_failing_or_hung_hook_is_reported_and_the_reimage_can_be_cancelled(lab):
    node = lab.nodes[0]
    configure(lab, {"reimage.install_hook": "echo MAAS says no; exit 7"})
    assert "step arm: the install hook exited with 7: MAAS says no" in reimage(lab, node, expect=1).stdout
    configure(lab, {"reimage.install_hook": "sleep 987"})
    assert "step arm: " in reimage(lab, node, "--timeout", 3, expect=1).stdout
    wait_until(lambda: not lab.ctl.run(["pgrep", "-xf", "sleep 987"], check=False).ok)
    configure(lab, {"reimage.install_hook": install_hook(lab)})
    assert not lab.ada.can_log_in(node)
    assert "--restart" in reimage(lab, node, "--method", "usb", expect=4).stderr
    assert "--force" in reimage(lab, node, "--cancel", "--force", expect=2).stderr
    reimage(lab, node, "--cancel")
    assert lab.ada.can_log_in(node) and lab.ada.nfs(node).can_read(lab.thesis)


def test_a_stick_carries_the_seed_while_the_terminal_shows_progress(lab):
    node, scripts = lab.nodes[0], []

    def go_to_the_desk(notes):
        assert "Leave OEMDATA in" in notes
        volume = re.search(r"Write (\S+) to a USB stick", notes)[1]
        assert "serial SPARK01" in notes
        probed = lab.ctl.run(["blkid", "-p", "-o", "value", "-s", "LABEL", "-s", "VERSION", volume])
        assert probed.lines == ["OEMDATA", "FAT32"]
        assert "instance-id" in lab.ctl.run(["mtype", "-i", volume, "::meta-data"]).stdout
        user_data = lab.ctl.run(["mtype", "-i", volume, "::user-data"]).stdout
        assert user_data.startswith("#cloud-config\n")
        scripts.append(base64.b64decode(re.search(r"content: (\S+)", user_data)[1]))
        install(lab, node, lab.ctl.run(["mtype", "-i", volume, "::hook.sh"]).stdout)

    shown = converse(lab, ["node", "reimage", node, "--method", "usb"],
                     [("Destroy everything", "y"), ("reimaging [", go_to_the_desk)], env={"TERM": "xterm"}).stderr
    assert lab.ada.can_log_in(node) and not lab.ctl.exists(re.search(r"Write (\S+) to", shown)[1])
    key = host_key(node)
    set_up_system(node, scripts[0])
    assert host_key(node) == key and node.exists("/var/lib/sparklab-host/machine")

    bars = re.findall(r"([a-z]+) \[(#*)(-*)\] (\d+)/(\d+)(\r\x1b\[K)?", shown)
    assert {"checking", "draining", "arming", "reimaging", "enrolling", "verifying"} <= {bar[0] for bar in bars}
    assert any(task == "reimaging" and full for task, full, *_ in bars)
    for task, full, empty, done, total, erased in bars:
        assert len(full) == len(full + empty) * int(done) // int(total)
        assert erased, f"the bar of {task} stays on the screen"
    told = [shown.index(f"{node}: {note}") for step, note in NOTES.items() if step != "install"]
    assert told == sorted(told)


def test_a_silent_node_is_power_cycled_and_served_once_and_alone(lab):
    node, other = lab.nodes
    mac, tftp = show(lab, node)["mac"], lab.work / "tftp"
    entry = tftp / f"grub/sparklab/{mac}.cfg"
    files = [make_iso(lab.work / "base.iso", {}), *(lab.file(name, f"the {name}") for name in ("kernel", "initrd"))]
    iso = files[0].read_bytes()
    lab.sparklab("image", "add", "base", files[0], "--kernel", files[1], "--initrd", files[2])
    configure(lab, {"reimage.tftp_root": tftp, "reimage.power_hook": power_hook(lab)})
    pxe = "--method", "pxe", "--force"
    assert "GRUB's network image" in reimage(lab, node, *pxe, expect=2).stderr
    tftp.mkdir()
    (tftp / "grubnetaa64.efi.signed").write_text("GRUB")
    node.stop("sshd")
    assert "--force" in reimage(lab, node, "--method", "pxe", expect=4).stderr
    files[0].write_text("damaged")
    assert "no longer has the checksum" in reimage(lab, node, *pxe, expect=4).stderr
    files[0].write_bytes(iso)

    def fetch(path, *options, host=node):
        result = host.run(["curl", "-sf", *options, f"http://{lab.ctl.address}/{path}"], check=False)
        return result.stdout if result.ok else None

    with start(lab, node, *pxe) as command:
        assert f"dhcp-mac=set:spark,{mac}" in read_until(command, "waiting for the new")
        assert hook_calls(lab) == [["cycle", "spark01", mac, "base"]]
        assert list(entry.parent.iterdir()) == [entry]
        assert f"autoinstall ip=dhcp url=http://{lab.ctl.address}/image.iso " in entry.read_text()
        assert fetch("kernel", host=other) is None and fetch("seed/user-data") is None
        assert fetch("kernel") == "the kernel" and entry.exists()
        assert fetch("initrd") == "the initrd" and not entry.exists()
    wait_until_gone(lab)

    with start(lab, node, *pxe) as command:
        read_until(command, "waiting for the new")
        assert not entry.exists() and hook_calls(lab) == []
        assert fetch("report/bad-checksum") == ""
        assert "step install: the image arrived with another checksum" in judge(command.wait(), 1).stdout

    with start(lab, node, *pxe) as command:
        wait_until(lambda: fetch("initrd"), 120)
        read_until(command, "waiting for the new")
        assert hook_calls(lab) == []
        assert "being reimaged" in lab.sparklab("image", "remove", "base", expect=4).stderr
        for start_at in 0, 4:
            fetch("image.iso", "-o", "/tmp/fetched", *(["-r", "4-"] if start_at else []))
            assert base64.b64decode(node.run("base64 /tmp/fetched").stdout) == iso[start_at:]
        assert fetch("seed/token") is None and fetch("seed/user-data", host=other) is None
        user_data = fetch("seed/user-data")
        assert "autoinstall:" in user_data and fetch("seed/user-data") is None and fetch("seed/setup.sh") is None
        install(lab, node, base64.b64decode(re.search(r"content: (\S+)", user_data)[1]))
        judge(command.wait(), 0)
    assert lab.ada.can_log_in(node)


def add_iso(lab, name, top_layer):
    tftp = lab.work / "dgx-tftp"
    tftp.mkdir(exist_ok=True)
    (tftp / "grubnetaa64.efi.signed").write_text("GRUB")
    configure(lab, {"reimage.tftp_root": tftp})
    iso = lab.file("text.iso", "text") if top_layer is None else make_iso(lab.work / f"{name}.iso", top_layer)
    lab.sparklab("image", "add", name, iso, "--kernel", iso, "--initrd", iso)
    return "--method", "pxe", "--image", name


def test_an_iso_that_would_not_return_the_node_is_refused_before_the_wipe(lab):
    node = lab.nodes[0]
    for number, (layer, cause) in enumerate([
            (None, "no Ubuntu installer"),
            ({"autoinstall.yaml": "version: 1"}, "obeys only its own"),
            ({**DGX_LAYER, "ai/preseed.sh": "true"}, "obeys only its own"),
            ({**DGX_LAYER, "ai/dgx_spark-ai.yaml": ""}, "for a Spark"),
            ({**DGX_LAYER, "ai/dgx_spark-ai.yaml": "late-commands: [a]\n"}, "no list of late-commands")]):
        assert cause in reimage(lab, node, *add_iso(lab, f"bad{number}", layer), expect=4).stderr
        lab.sparklab("image", "remove", f"bad{number}")
    assert show(lab, node)["state"] == "ready" and not (lab.work / "dgx-tftp/grub").exists()


def test_dgx_os_installs_the_vendors_software_and_returns_the_node(lab):
    node = lab.nodes[0]
    options = add_iso(lab, "dgx", DGX_LAYER)
    entry = lab.work / f"dgx-tftp/grub/sparklab/{show(lab, node)['mac']}.cfg"

    def answers():
        return yaml.safe_load(node.read("/tmp/live/autoinstall.yaml"))

    node.stop("sshd")
    with start(lab, node, *options, "--force") as command:
        read_until(command, "waiting for the new")
        cmdline = re.search(r"/kernel (.*); then", entry.read_text())[1]
        node.run(f"""cd /tmp && wget -q -O initrd http://{lab.ctl.address}/initrd &&
            wget -q -O dgx.iso {re.search(" url=([^ ]+)", cmdline)[1]} &&
            xorriso -osirrox on -indev dgx.iso -extract /casper/server.installer.squashfs layer &&
            unsquashfs -d live layer""")
        node.write("/tmp/live/cmdline", cmdline)
        for early in answers()["early-commands"]:
            node.run(f"cd /tmp/live && {early}")
        taken = answers()
        assert taken["user-data"] == {"users": []}
        wipe(lab, node)
        node.write("/usr/local/bin/curtin", '#!/bin/sh\nshift 3\nexec "$@"\n')
        node.run("chmod +x /usr/local/bin/curtin && ln -s / /target")
        for late in taken["late-commands"]:
            node.run(["sh", "-c", late])
        judge(command.wait(), 0)
    assert lab.ada.can_log_in(node) and node.read("/opt/nvidia/installed") == "driver\noem\n"
    assert node.exists("/opt/nvidia/dgx-oobe/oobe-complete-flag") and not node.exists("/root/sparklab-setup.sh")


def test_a_node_stays_closed_until_the_last_users_blocks_are_discarded(lab):
    """This lab's hosts have no disks of their own, so a stand-in notes what fstrim would find."""
    node, reset = lab.nodes[0], ("--method", "reset", "--force")
    lab.ada.ssh(node, "touch /scratch/ada/private").expect(0)
    node.run("touch /run/fault")
    node.write("/run/fstrim", "#!/bin/sh\nfind /scratch >/run/at-trim; ! rm /run/fault\n", 0o755)
    with broken(node, "mount --bind /run/fstrim /usr/sbin/fstrim", "umount /usr/sbin/fstrim"):
        assert "cannot discard the free space" in reimage(lab, node, *reset, expect=1).stderr
        assert not lab.ada.can_log_in(node) and "private" not in node.read("/run/at-trim")
        reimage(lab, node, *reset)
    assert lab.ada.can_log_in(node)


def test_a_new_unit_takes_a_dead_ones_place(lab):
    node, bob = lab.nodes[1], lab.bob
    lab.sparklab("node", "assign", node, bob, "--no-apply", "--yes")
    replace = "node", "replace", node, "--accept-new"
    assert "the unit that is recorded" in lab.sparklab(*replace, expect=4).stderr
    wipe(lab, node, "NEW-UNIT")
    assert "not those given" in lab.sparklab(*replace, "--serial", "TYPO", expect=4).stderr
    assert "serial SPARK02" in lab.sparklab(*replace).stdout
    shown = show(lab, node)
    assert (shown["serial"], shown["state"], shown["owners"]) == ("NEW-UNIT", "ready", ["bob"])
    assert [unit.split(",")[0] for unit in shown["former_units"]] == ["serial SPARK02"]
    assert bob.can_log_in(node) and bob.nfs(node).can_list(bob.home) and not lab.ada.can_log_in(node)
    assert lab.sparklab(*replace, "--json").json["changes"] == []

    bobs_home = bob.nfs(node).resolve(bob.home)
    node.run("ip link set eth0 address 02:00:00:00:00:99")
    lab.sparklab("node", "assign", node, bob, "--sudo", "--no-apply", "--yes")
    blank = "node", "replace", node, "--blank", "--mac", "02-00-00-00-00-99", "--serial", "THIRD"
    assert "--yes" in lab.sparklab(*blank, expect=4).stderr
    lab.sparklab(*blank, "--yes")
    lab.ctl.run("ip neigh flush all")
    assert "had root on it before it was replaced" in enroll(lab, [node], expect=1).stdout
    assert show(lab, node)["state"] == "new" and not bob.nfs(node).can_list(bobs_home)
    with start(lab, node) as command:
        read_until(command, "starting the install")
        wipe(lab, node, "THIRD")
        node.run("ip link set eth0 address 02:00:00:00:00:99")
        lab.ctl.run("ip neigh flush all")
        set_up_system(node, take_order(lab, node))
        judge(command.wait(), 0)
    assert bob.can_log_in(node) and len(show(lab, node)["former_units"]) == 2
    lab.sparklab("audit", "verify")


def test_a_node_with_sparklabs_own_account_comes_back_with_one(lab):
    node = lab.nodes[0]
    node.run("rm -f /etc/sudoers.d/{admin,sparklab-management} && sed -i '/ # sparklab$/d' /etc/sudoers")
    converse(lab, ["node", "enroll", node], [("for sudo", lab.info["admin"]["password"])])
    with start(lab, node) as command:
        read_until(command, NOTES["install"])
        wipe(lab, node)
        node.write("/etc/ssh/sshd_config.d/image.conf", "AllowUsers admin\n")
        set_up_system(node, take_order(lab, node))
        node.restart("sshd")
        judge(command.wait(), 0)
    assert lab.ada.can_log_in(node)
    assert node.run("ls /etc/sudoers.d/sparklab*").lines == ["/etc/sudoers.d/sparklab-account"]
