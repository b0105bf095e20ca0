"""Benchmarks in the namespace lab. This kernel has no NFS client, so a node's `mount` binds the
server's folder instead."""

import sys

from .process import run

MOUNT = """#!/bin/bash
[[ $* == *nfs4* ]] || exec /usr/bin/mount "$@"
echo "$*" >/run/mounted
exec /usr/bin/mount --bind /mnt/lab/share/sparklab-bench "${@: -1}"
"""
# Copies the server's /srv to the node's /mnt with open_tree(2) and move_mount(2).
GRAFT = """
import ctypes, os, sys
libc = ctypes.CDLL(None)
server, node = (os.open(f"/proc/{pid}/ns/mnt", os.O_RDONLY) for pid in sys.argv[1:])
assert libc.setns(server, 0) == 0
tree = libc.syscall(428, -100, b"/srv", 1)
assert libc.setns(node, 0) == 0 and libc.syscall(429, tree, b"", -100, b"/mnt", 4) == 0
"""


def stand_in_for_nfs(lab):
    for node in lab.nodes:
        run([sys.executable, "-c", GRAFT, lab.init_pid(lab.server), lab.init_pid(node)])
        node.write("/usr/sbin/mount", MOUNT, 0o755)
