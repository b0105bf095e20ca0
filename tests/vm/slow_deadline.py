"""Deadlines on XFS, as students and staff meet them on the nodes."""

import pytest

from vmlab.deadlines import *  # noqa: F401,F403


@pytest.fixture(scope="module")
def lab(running_lab):
    return running_lab
