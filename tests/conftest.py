"""Fixtures for every test; docs/testing.md shows how they are used."""

import contextlib

import pytest

from support import Lab, Sparklab
from support.helps import read_helps


@contextlib.contextmanager
def lab_factory():
    with contextlib.ExitStack() as labs:
        yield lambda **options: labs.enter_context(Lab(**options))


@pytest.fixture
def make_lab():
    """Starts labs that end with the test. The options are those of Lab."""
    with lab_factory() as factory:
        yield factory


@pytest.fixture(scope="module")
def make_module_lab():
    """Starts labs that end with the test's file."""
    with lab_factory() as factory:
        yield factory


@pytest.fixture
def sparklab(tmp_path):
    """The program with no lab: it runs in an empty folder, which also holds its config."""
    return Sparklab(tmp_path)


@pytest.fixture(scope="session")
def helps(tmp_path_factory):
    """The help of each command, by its name."""
    program = Sparklab(tmp_path_factory.mktemp("help"))
    program.env["ASAN_OPTIONS"] = "detect_leaks=0"  # The search for leaks is most of such a run.
    return read_helps(program)
