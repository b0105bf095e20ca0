"""The disaster drill on OpenZFS."""

import pytest

from slow_backup import test_a_new_controller_and_an_empty_server_become_the_same_lab  # noqa: F401
from vmlab import zfs


@pytest.fixture
def prepare_server():
    return zfs.install
