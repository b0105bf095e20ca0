"""A snapshot of 600 homes of which 10 have changed, against one `find` over them."""

import subprocess
import time

import pytest

from support import ROOT, add_server
from support.snapshots import PROGRAM, listed
from support.timing import Timing, show, side_by_side

HOMES, CHANGED, FOLDERS, FILES = 600, 10, 50, 10
FILL = f"""
import os, sys
for home in os.scandir(sys.argv[1]):
    for folder in range({FOLDERS}):
        os.mkdir(f"{{home.path}}/d{{folder}}")
        for file in range({FILES}):
            open(f"{{home.path}}/d{{folder}}/f{{file}}", "x").close()
"""
TIMED = 'start=$(date +%s%N); "$@" >/dev/null || exit; echo $(($(date +%s%N) - start))'


@pytest.fixture
def lab(make_lab, tmp_path):
    """Its server keeps the lab on XFS."""
    image = tmp_path / "disk"
    subprocess.run(f"truncate -s 4G {image} && mkfs.xfs -q {image}", shell=True, check=True)
    device = subprocess.check_output(["losetup", "--show", "-f", image], text=True).strip()
    lab = make_lab(nodes=0)
    try:
        lab.server.run(["mknod", "/dev/disk", "b", "7", device.removeprefix("/dev/loop")])
        lab.server.run(f"mkdir -p {ROOT} && mount /dev/disk {ROOT}")
    finally:
        subprocess.run(["losetup", "-d", device], check=True)
    return lab


def test_a_snapshot_costs_about_one_find(lab):
    server = lab.server
    lab.sparklab("init")
    add_server(lab)
    lab.sparklab("user", "add", *(f"user{number}" for number in range(HOMES)), timeout=600)
    server.run(["python3", "-c", FILL, f"{ROOT}/home"], timeout=600)

    def timed(*argv):
        return Timing(int(server.run(["bash", "-c", TIMED, "-", *argv], timeout=600).stdout) / 1e9, 0, 0)

    def snapshot():
        server.run(f"for n in $(seq {CHANGED}); do echo {time.time()} >{ROOT}/home/user$n/d0/f0; done")
        return timed("perl", PROGRAM, "hourly")

    show("the first snapshot", timed("perl", PROGRAM, "hourly"))
    snapshot()
    before = len(listed(lab))
    took = side_by_side(7, snapshot=snapshot, names=lambda: timed("find", f"{ROOT}/home"),
                        times=lambda: timed("find", f"{ROOT}/home", "-cnewer", PROGRAM, "-false"))
    assert len(listed(lab)) == before + 7 * CHANGED
    show("find, reading only names", took["names"])
    show("find -cnewer", took["times"])
    show("a snapshot, against find -cnewer", took["snapshot"], took["times"])
    show("a snapshot, against find", took["snapshot"], took["names"])
    assert took["snapshot"].wall <= 2 * took["times"].wall
