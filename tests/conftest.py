"""Fixtures for every test; docs/testing.md shows how they are used."""

import contextlib

import pytest

from support import Lab, Sparklab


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
