"""Snapshots on XFS, as people on the nodes meet them. slow_zfs.py has ZFS."""

import pytest

from vmlab.snapshots import *  # noqa: F401,F403


@pytest.fixture(scope="module")
def lab(running_lab):
    return running_lab


@pytest.fixture
def fill_disk(lab):
    return lambda path, mib: lab.server.run(f"fallocate -l {mib}M {path}")
