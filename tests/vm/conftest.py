"""Fixtures for the tests that need real kernels; README.md describes the guests."""

import pytest

from support.first_steps import add_hosts, use_directory
from support.sssd import use_node_account
from vmlab.steps import end_jobs
from vmlab.testing import VmLab


def pytest_collection_modifyitems(items):
    """Setting the running lab up is slow, so all that spoils it comes after all that shares it."""
    items.sort(key=lambda item: ("stock_vm_lab" in item.fixturenames,
                                 bool(item.get_closest_marker("cuts_rdma")),
                                 bool(item.get_closest_marker("spoils_lab"))))


@pytest.fixture(scope="session")
def vm_lab():
    """The one VM lab, as earlier tests left it."""
    with VmLab() as lab:
        yield lab


@pytest.fixture(scope="session")
def running_lab(vm_lab):
    """The server added and both nodes enrolled, in the pool "default", with the directory.

    The server had an export of its own before. Tests add people and exports under names of their
    own, and put back whatever else they change.
    """
    store = vm_lab.server
    store.write("/srv/plain/site/notice", "by hand\n")
    store.append("/etc/exports", "/srv/plain/site  198.19.1.0/24(ro,no_subtree_check)  # by hand\n")
    store.run("exportfs -ra")
    vm_lab.site_exports = store.read("/etc/exports")
    vm_lab.sparklab("init")
    use_directory(vm_lab)
    use_node_account(vm_lab)
    add_hosts(vm_lab)
    return vm_lab


@pytest.fixture(scope="module", autouse=True)
def no_jobs_left(vm_lab):
    yield
    end_jobs(vm_lab)


@pytest.fixture(scope="module")
def stock_vm_lab(vm_lab):
    """The same lab, with every host made new for the test's file."""
    vm_lab.rebuild()
    return vm_lab
