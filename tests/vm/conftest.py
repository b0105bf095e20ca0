"""Fixtures for the tests that need real kernels; README.md describes the guests."""

import pytest

from vmlab.testing import VmLab


@pytest.fixture(scope="session")
def vm_lab():
    """The one VM lab, as earlier tests left it."""
    with VmLab() as lab:
        yield lab


@pytest.fixture(scope="module")
def stock_vm_lab(vm_lab):
    """The same lab, with every host made new for the test's file."""
    vm_lab.rebuild()
    return vm_lab
