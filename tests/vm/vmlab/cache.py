"""The three cached stages, each named after its recipe: system, disks and booted guests."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from . import channel
from .layout import DOMAIN, GUESTS, for_each_guest
from .machine import QEMU, Machine, best_accelerator

FOLDER = Path(os.environ.get("SPARKLAB_TEST_CACHE", "/var/cache/sparklab-tests")).absolute()
HERE = Path(__file__).resolve().parent
IMAGE = HERE.parent / "image"
# Lets a recipe run programs for arm64, without pointer authentication, which is slow to emulate.
WITH_EMULATOR = """formats=/proc/sys/fs/binfmt_misc
mountpoint -q $formats || mount -t binfmt_misc binfmt_misc $formats
test -e $formats/qemu-aarch64 || cat /usr/lib/binfmt.d/qemu-aarch64.conf >$formats/register
QEMU_CPU=cortex-a72 exec "$@"
"""


def _stage(kind, recipe, build):
    key = hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]
    folder = FOLDER / f"{kind}-{key}"
    FOLDER.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            print(f"Making {folder} ...", end=" ", file=sys.stderr, flush=True)
            started = time.monotonic()
            if folder.exists():
                shutil.rmtree(folder)
            folder.mkdir()
            build(folder)
            (folder / "complete").touch()
            print(f"{time.monotonic() - started:.0f} s", file=sys.stderr)
    return folder


def _run_recipe(script, *arguments, downloads=False, architecture="amd64"):
    # In namespaces of their own, no mount outlives a failure and the host keeps its name.
    isolation = ["--mount", "--uts"] + ([] if downloads else ["--net"])
    emulator = [] if architecture == "amd64" else ["sh", "-ec", WITH_EMULATOR, "-"]
    result = subprocess.run(["unshare", *isolation, *emulator, IMAGE / script, *arguments], umask=0o022,
                            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, text=True, errors="replace")
    if result.returncode:
        raise RuntimeError(f"{IMAGE / script} failed:\n{result.stdout[-4000:]}")


def _system(suite, architecture):
    return _stage("system", (suite, architecture, (IMAGE / "bootstrap").read_bytes()),
                  lambda folder: _run_recipe("bootstrap", folder, suite, architecture, downloads=True,
                                             architecture=architecture))


def _make_disks(bases, folder):
    def make(guest):
        (folder / guest.name).mkdir()
        _run_recipe("make-disk", bases[guest.name], folder / guest.name, guest.name, DOMAIN,
                    str(guest.management), str(guest.storage), architecture=guest.architecture)

    for_each_guest(make)


def _check_units(machine):
    """A guest that booted badly must not get into the cache."""
    result = channel.call(machine.folder, "systemctl is-system-running || ! systemctl --failed")
    if result.returncode:
        raise RuntimeError(f"{machine.folder.name} booted badly: {result.stdout.decode()}")


def _new_machine(guest, base, folder):
    accelerator = best_accelerator(base / "kernel", guest.architecture)
    folder.mkdir()
    (folder / "accelerator").write_text(accelerator)
    (folder / "base").symlink_to(base)
    return Machine(folder, base, accelerator, guest, ["unshare", "--net"])


def _boot(bases, disks, folder):
    machines = [_new_machine(guest, bases[name], folder / name) for name, guest in GUESTS.items()]
    try:
        for machine in machines:
            machine.overlay_disks(disks / machine.folder.name)
            machine.power_on()
        for machine in machines:
            machine.wait_until_booted()
            _check_units(machine)
            machine.freeze()
    finally:
        for machine in machines:
            machine.power_off()


def prepare():
    """Makes what is missing. Returns the folders of the server's system and of the frozen guests."""
    bases = {name: _system(guest.suite, guest.architecture) for name, guest in GUESTS.items()}
    files = [file.read_bytes() for file in sorted(IMAGE.iterdir())]
    disks = _stage("disks", (bases, files, DOMAIN, GUESTS), lambda folder: _make_disks(bases, folder))
    qemu = [subprocess.check_output([QEMU[guest.architecture][0], "--version"]) for guest in GUESTS.values()]
    booted = _stage("booted", (disks, qemu, (HERE / "machine.py").read_bytes()),
                    lambda folder: _boot(bases, disks, folder))
    return bases["store"], booted
