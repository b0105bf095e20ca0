"""Images, and what `node reimage` refuses from the records alone."""

import gzip
import hashlib

import pytest
from support import CHECKOUT, run

DISK = bytes(512) + b"EFI PART" + bytes(5000)


@pytest.fixture
def lab(sparklab):
    sparklab("init", "--state-dir", sparklab.folder / "state")
    for name, content in {"disk.img": DISK, "disk.img.gz": gzip.compress(DISK), "OS 7.ISO": b"iso",
                          "recovery.tar.gz": b"tar", "kernel": b"k", "initrd": b"i", "empty.iso": b"",
                          "disk.qcow2": b"QFI\xfb"}.items():
        (sparklab.folder / name).write_bytes(content)
    return sparklab


def test_images_are_recorded_with_kind_and_checksum(lab):
    digest = hashlib.sha256(DISK).hexdigest()
    add = "image", "add", "a", "disk.img", "--vendor", "Dell", "--kernel", "kernel", "--initrd", "initrd"
    assert digest in lab(*add, "--sha256", digest.upper()).stdout
    assert lab(*add, "--json").json["changes"] == []
    assert "exists, and differs" in lab("image", "add", "A", "disk.img", expect=2).stderr
    for name, file in zip("bcd", ("disk.img.gz", "OS 7.ISO", "recovery.tar.gz")):
        lab("image", "add", name, file)
    images = lab("image", "list", "--json").json
    assert [(image["kind"], image["pxe"]) for image in images] == [
        ("golden", True), ("golden", False), ("baseos", False), ("fastos", False)]
    assert (images[0]["path"], images[0]["size_bytes"]) == (str(lab.folder / "disk.img"), len(DISK))

    lab("image", "remove", "a")
    assert lab("image", "remove", "a", "--json").json["changes"] == []
    assert "there is no image" in lab("image", "remove", "never", expect=2).stderr
    assert len(lab("image", "list", "--json").json) == 3 and (lab.folder / "disk.img").exists()
    lab("audit", "verify")


def test_a_bad_image_is_refused(lab):
    for words, cause in ((["missing.iso"], "No such file"), (["empty.iso"], "is empty"),
                         ([".", "--kind", "baseos"], "not a file"), (["disk.qcow2"], "no golden image"),
                         (["disk.img", "--sha256", "0" * 64], "fetch it again"),
                         (["disk.img", "--sha256", "abc"], "64 hexadecimal"),
                         (["disk.img", "--kernel", "kernel"], "both")):
        assert cause in lab("image", "add", "x", *words, expect=2).stderr
    assert lab("image", "list", "--json").json == []


def test_a_reimage_that_cannot_work_is_refused(lab):
    lab("node", "add", "one", "--address", "127.0.0.2")
    lab("image", "add", "plain", "disk.img")
    for words, cause in (([], "no image with a kernel"), (["--image", "plain"], "cannot boot from the network"),
                         (["--method", "usb", "--image", "other"], "there is no image other"),
                         (["--method", "hook"], "reimage.install_hook"), (["--method", "usb"], "MAC of one"),
                         (["--method", "reset", "--image", "plain"], "takes no --image"),
                         (["--method", "floppy"], "pxe"), (["--timeout", "soon"], "timeout"),
                         (["--no-apply"], "step by step")):
        assert cause in lab("node", "reimage", "one", "--yes", *words, expect=2).stderr
    assert lab("node", "show", "one", "--json").json["state"] == "new"


def test_dnsmasq_offers_grub_to_the_nodes_alone(lab):
    lab("node", "add", "one", "--address", "127.0.0.2", "--mac", "4C-BB-47-00-00-01")
    lab("node", "add", "two", "--address", "127.0.0.3")
    lines = lab("image", "dnsmasq").lines
    assert lines[-3:] == ["dhcp-boot=tag:spark,grubnetaa64.efi.signed",
                          "dhcp-mac=set:spark,4c:bb:47:00:00:01", "# The MAC of two is not known."]


def test_the_installers_maker_is_printed_as_a_script_that_runs(lab):
    result = run(["sh"], check=False, input=lab("image", "installer").stdout)
    assert not result.ok and "name the folder" in result.stderr


def test_neither_a_server_nor_the_controller_is_reinstalled(lab):
    lab("config", "set", "ssh.user", "admin")
    lab("server", "add", "store", "--address", "127.0.0.2", "--root", "/srv/lab", "--backend", "knfsd",
        "--transport", "tcp", "--target", "127.0.2.250/24", "--no-apply")
    lab("node", "add", "twin", "--address", "127.0.0.2", "--mac", "02:00:00:00:00:01", "--no-apply")
    lab("node", "add", "self", "--address", "localhost", "--mac", "02:00:00:00:00:02", "--no-apply")
    for node, cause in ("twin", "also the server store"), ("self", "that sparklab runs on"):
        assert cause in lab("node", "reimage", node, "--method", "usb", "--yes", "--force", expect=4).stderr


def test_a_servers_address_is_known_in_any_case(lab):
    lab("config", "set", "ssh.user", "admin")
    lab("server", "add", "store", "--address", "LocalHost", "--root", "/srv/lab", "--backend", "knfsd",
        "--transport", "tcp", "--target", "127.0.2.250/24", "--no-apply")
    lab("node", "add", "twin", "--address", "localhost", "--mac", "02:00:00:00:00:01", "--no-apply")
    assert "also the server store" in lab("node", "reimage", "twin", "--method", "usb", "--yes", expect=4).stderr


@pytest.mark.parametrize("firmware, serial", [
    ("1983925  \n", "1983925"), ("NONE-7\n", "NONE-7"), ("007\n", "007"), (" \n", None), ("0000\n", None),
    ("Default string\n", None), ("To Be Filled By O.E.M.\n", None), (None, None)])
def test_a_placeholder_in_the_firmware_is_no_serial(tmp_path, firmware, serial):
    if firmware:
        (tmp_path / "product_serial").write_text(firmware)
    function = (CHECKOUT / "templates/reimage/serial.sh").read_text().replace("/sys/class/dmi/id", str(tmp_path))
    result = run(["sh", "-c", f"{function}\nfirmware_serial"], check=False)
    assert (result.ok, result.lines) == ((True, [serial]) if serial else (False, []))
