"""One QEMU process, with its disks, sockets and console log in one folder."""

import contextlib
import json
import os
import select
import shlex
import signal
import socket
import struct
import subprocess
import time

from . import channel

BOOT_SECONDS = 600
COMMON = ["-nodefaults", "-display", "none", "-m", "1024"]
# vmgenid makes a restored kernel reseed its random numbers. QEMU has none for arm64.
QEMU = {"amd64": ["qemu-system-x86_64", "-machine", "q35,smm=off,sata=off,i8042=off", "-device", "vmgenid", *COMMON],
        "arm64": ["qemu-system-aarch64", "-machine", "virt", "-cpu", "cortex-a72", *COMMON]}
# Without address randomisation QEMU reuses translated code, which halves the cost of a process.
KERNEL_OPTIONS = ("root=/dev/vda rootfstype=ext4 rw console=ttyS0 loglevel=4 norandmaps "
                  "mitigations=off cryptomgr.notests init_on_alloc=0 transparent_hugepage=never "
                  "no_timer_check nowatchdog systemd.show_status=no systemd.unit=multi-user.target")


def best_accelerator(kernel, architecture):
    """Some machines have a /dev/kvm that starts no guest, so a kernel has to run on it."""
    if architecture != "amd64" or not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return "tcg"
    probe = [*QEMU[architecture], "-accel", "kvm", "-kernel", kernel, "-append", "console=ttyS0 panic=-1",
             "-no-reboot", "-serial", "stdio"]
    try:
        console = subprocess.run(probe, stdin=subprocess.DEVNULL, capture_output=True, timeout=3)
    except subprocess.TimeoutExpired:
        return "tcg"
    return "kvm" if b"Unable to mount root fs" in console.stdout else "tcg"


class Machine:
    def __init__(self, folder, base, accelerator, plan, enter_network):
        """`base` holds the kernel; `enter_network` is a command prefix."""
        self.folder = folder
        self.base = base
        self.accelerator = accelerator
        self.interfaces = plan.interfaces
        self.qemu = QEMU[plan.architecture]
        self.kernel_options = KERNEL_OPTIONS + (" console=ttyAMA0" if plan.architecture == "arm64" else "")
        self.enter_network = enter_network

    def overlay_disks(self, source):
        """Gives the machine new disks that start out as those in another folder."""
        self.folder.mkdir(exist_ok=True)
        for disk in source.glob("disk?.*"):
            subprocess.run(["qemu-img", "create", "-q", "-f", "qcow2", "-F", disk.suffix[1:],
                            "-b", disk, self.folder / f"{disk.stem}.qcow2"], check=True)

    def _devices(self):
        # Slots decide the interfaces' names: enp0s2 and enp0s3.
        for slot, (tap, mac) in enumerate(self.interfaces, start=2):
            yield "-netdev", f"tap,id=net{slot},ifname={tap},script=no,downscript=no"
            yield "-device", f"virtio-net-pci,netdev=net{slot},mac={mac},addr={slot},romfile="
        for slot, disk in enumerate(sorted(self.folder.glob("disk?.qcow2")), start=4):
            yield "-drive", f"if=none,id={disk.stem},file={disk},format=qcow2,cache=unsafe"
            yield "-device", f"virtio-blk-pci,drive={disk.stem},addr={slot}"
        yield "-device", "virtio-rng-pci,addr=8"
        yield "-device", f"virtio-serial-pci,addr=9,max_ports={channel.PORTS + 1}"
        for n in range(channel.PORTS):
            yield "-chardev", f"socket,id=port{n},path={self.folder}/port{n},server=on,wait=off"
            yield "-device", f"virtserialport,chardev=port{n},name=lab{n}"
        yield "-chardev", f"file,id=console,path={self.folder}/console.log,append=on"
        yield "-serial", "chardev:console"
        yield "-qmp", f"unix:{self.folder}/monitor,server=on,wait=off"

    def _launch(self, *options):
        subprocess.run(
            [*self.enter_network, *self.qemu, "-accel", self.accelerator,
             "-kernel", self.base / "kernel", "-initrd", self.base / "initrd",
             "-append", self.kernel_options, *(word for pair in self._devices() for word in pair),
             "-daemonize", *options],
            stdin=subprocess.DEVNULL, check=True)

    def _monitor(self, command, **arguments):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(120)
            connection.connect(str(self.folder / "monitor"))
            with connection.makefile("rb") as lines:
                replies = (reply for reply in map(json.loads, lines)
                           if "return" in reply or "error" in reply)
                for request in ({"execute": "qmp_capabilities"},
                                {"execute": command, "arguments": arguments}):
                    connection.sendall(json.dumps(request).encode())
                    reply = next(replies)
        if "error" in reply:
            raise RuntimeError(f"QEMU refused {command}: {reply['error']['desc']}")
        return reply["return"]

    def _await_migration(self):
        deadline = time.monotonic() + BOOT_SECONDS
        while (status := self._monitor("query-migrate").get("status")) != "completed":
            if status == "failed" or time.monotonic() > deadline:
                raise RuntimeError(f"the memory of {self.folder.name} was not copied: {status}")
            time.sleep(0.05)

    def pid(self):
        """QEMU's process id, or None when the machine is off."""
        # Unlike a pid file, the socket is never stale and knows our namespace's number for it.
        with socket.socket(socket.AF_UNIX) as connection:
            try:
                connection.connect(str(self.folder / "monitor"))
            except (FileNotFoundError, ConnectionRefusedError):
                return None
            peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        return struct.unpack("iII", peer)[0]

    def power_on(self):
        if not self.pid():
            self._launch()

    def power_off(self):
        """Pulls the plug: what the guest has not synced is lost."""
        if not (pid := self.pid()):
            return
        handle = os.pidfd_open(pid)
        # SIGTERM lets QEMU write out the disks' own metadata.
        for ending in signal.SIGTERM, signal.SIGKILL:
            signal.pidfd_send_signal(handle, ending)
            if select.select([handle], [], [], 30)[0]:
                break
        os.close(handle)

    def _boot_id(self, seconds):
        return channel.call(self.folder, "cat /proc/sys/kernel/random/boot_id", timeout=seconds,
                            grace=0).stdout

    def wait_until_booted(self, earlier_boot=None):
        deadline = time.monotonic() + BOOT_SECONDS
        while self.pid() and time.monotonic() < deadline:
            # A request that a rebooting guest has swallowed is never answered, so ask again.
            with contextlib.suppress(channel.NoAnswer, subprocess.TimeoutExpired):
                if self._boot_id(5) != earlier_boot:
                    channel.call(self.folder, "systemctl is-system-running --wait",
                                 timeout=BOOT_SECONDS)
                    return
            time.sleep(1)
        raise channel.NoAnswer(f"{self.folder.name} did not boot; see {self.folder}/console.log")

    def reboot(self):
        boot = self._boot_id(60)
        with contextlib.suppress(channel.NoAnswer):
            channel.call(self.folder, "systemctl reboot", timeout=60).check_returncode()
        self.wait_until_booted(boot)

    def freeze(self):
        """Saves the memory beside the disks and powers off."""
        self._monitor("stop")
        self._monitor("migrate-set-parameters", **{"max-bandwidth": 1 << 40})
        self._monitor("migrate", uri=f"exec:cat >{shlex.quote(str(self.folder / 'memory'))}")
        self._await_migration()
        self.power_off()

    def thaw(self, source):
        """Becomes a running copy of the machine that was frozen in another folder."""
        self.power_off()
        self.overlay_disks(source)
        self._launch("-incoming", f"exec:cat {shlex.quote(str(source / 'memory'))}")
        self._await_migration()
        self._monitor("cont")
