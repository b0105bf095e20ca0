"""Snapshots on XFS. slow_snapshots.py has the rest."""

import pytest

from vmlab.snapshots import test_a_deleted_folder_comes_back_whole_and_snapshots_cost_no_quota  # noqa: F401


@pytest.fixture(scope="module")
def lab(running_lab):
    return running_lab
