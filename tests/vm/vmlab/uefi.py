"""Guests that boot as a Spark does: by UEFI, from their disk or from the network."""

import shutil
import subprocess
from ipaddress import IPv4Interface
from pathlib import Path

from support import CHECKOUT

from . import cache
from .layout import BRIDGES, Plan
from .machine import KERNEL_OPTIONS, Machine
from .testing import Guest

RECIPE = cache.HERE.parent / "uefi/make-golden"
MAKE_INSTALLER = CHECKOUT / "templates/reimage/make-installer.sh"
NETWORK_GRUB = Path("/usr/lib/grub/x86_64-efi/monolithic/grubnetx64.efi")
HTTP_MODULE = Path("/usr/lib/grub/x86_64-efi/http.mod")
FIRMWARE = Path("/usr/share/OVMF")
DISK_SIZE = "1G"


def golden():
    """The cached folder with golden.raw, and the kernel and initrd of its installer."""
    base, _ = cache.prepare()
    options = KERNEL_OPTIONS.replace("/dev/vda", "/dev/vda2")
    files = [RECIPE, MAKE_INSTALLER, *sorted(cache.IMAGE.iterdir())]
    return cache._stage("golden", (base, options, [file.read_bytes() for file in files]),
                        lambda folder: cache._run_recipe(RECIPE, base, folder, MAKE_INSTALLER, options))


class UefiMachine(Machine):
    def __init__(self, folder, accelerator, plan, enter_network, serial, network_first):
        super().__init__(folder, None, accelerator, plan, enter_network)
        self.serial = serial
        self.network_first = network_first
        folder.mkdir()
        shutil.copy(FIRMWARE / "OVMF_VARS_4M.fd", folder / "variables")
        subprocess.run(["qemu-img", "create", "-q", "-f", "qcow2", "-F", "raw", "-b",
                        golden() / "golden.raw", folder / "disk0.qcow2", DISK_SIZE], check=True)

    def _devices(self):
        order = {"net2": int(not self.network_first), "disk0": int(self.network_first)}
        for option, value in super()._devices():
            if option == "-drive":
                value += ",discard=unmap"
            for name, index in order.items():
                if option == "-device" and f"={name}," in value:
                    value += f",bootindex={index}"
            yield option, value
        yield "-drive", f"if=pflash,format=raw,readonly=on,file={FIRMWARE}/OVMF_CODE_4M.fd"
        yield "-drive", f"if=pflash,format=raw,file={self.folder}/variables"
        yield "-smbios", f"type=1,manufacturer=Lab Computers,serial={self.serial}"

    def _launch(self, *options):
        devices = (word for pair in self._devices() for word in pair)
        subprocess.run([*self.enter_network, *self.qemu, "-accel", self.accelerator, *devices, "-daemonize"],
                       stdin=subprocess.DEVNULL, check=True)


class UefiGuest(Guest):
    """A node that is off, with the golden image on its disk. It gets its addresses by DHCP."""

    def __init__(self, lab, number, network_first):
        plan = Plan(f"spark{number:02}", "node", IPv4Interface(f"198.18.1.{number}/22"),
                    IPv4Interface(f"198.19.1.{number}/24"))
        fleet = lab._fleet
        taps = "".join(f"tuntap add {tap} mode tap\nlink set {tap} addrgenmode none\n"
                       f"link set {tap} mtu 9000 master {bridge} up\n"
                       for (tap, _), bridge in zip(plan.interfaces, BRIDGES))
        subprocess.run([*fleet.enter_switch, "ip", "-batch", "-"], input=taps, text=True, check=True)
        (_, self.mac), (_, self.storage_mac) = plan.interfaces
        self.serial = f"UNIT-{number}"
        super().__init__(lab.name, UefiMachine(fleet.folder / plan.name, fleet.accelerator("store"), plan,
                                               fleet.enter_switch, self.serial, network_first), **plan.info)

    def power_on(self, network_first=False):
        """Unlike start(), does not wait."""
        self._machine.network_first |= network_first
        self._machine.power_on()

    @property
    def console(self):
        return (self._machine.folder / "console.log").read_text(errors="replace")
