"""What tests use to drive sparklab and its lab."""

from .directory import Directory
from .host import Host
from .lab import Key, Lab
from .nfs import NfsClient, Refused
from .process import CHECKOUT, Result, run, wait_until
from .program import PROGRAM, Sparklab

__all__ = [
    "CHECKOUT", "PROGRAM", "Directory", "Host", "Key", "Lab", "NfsClient", "Refused", "Result",
    "Sparklab", "run", "wait_until",
]
