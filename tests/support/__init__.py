"""What tests use to drive sparklab and its lab."""

from .directory import Directory
from .first_steps import (
    FIRST_CONTACT, ROOT, add_export, add_node, add_server, configure, enroll, set_up, use_directory,
)
from .host import Host
from .lab import Key, Lab
from .nfs import NfsClient, Refused
from .people import Person, directory_person, local_person
from .process import CHECKOUT, Result, run, wait_until
from .program import PROGRAM, Sparklab
from .reports import journal, members, results, states

__all__ = [
    "CHECKOUT", "FIRST_CONTACT", "PROGRAM", "ROOT", "Directory", "Host", "Key", "Lab", "NfsClient",
    "Person", "Refused", "Result", "Sparklab", "add_export", "add_node", "add_server", "configure",
    "directory_person", "enroll", "journal", "local_person", "members", "results", "run", "set_up",
    "states", "use_directory", "wait_until",
]
