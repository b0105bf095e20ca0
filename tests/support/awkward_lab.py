"""Records whose names are hard for other tools. No host is contacted."""

import contextlib
import sqlite3


def fill(sparklab):
    def change(*words):
        sparklab(*words, "--no-apply")

    sparklab("init", "--state-dir", sparklab.folder / "state")
    change("server", "add", "store", "--address", "127.0.0.2", "--root", "/srv/lab", "--backend", "knfsd",
           "--transport", "rdma", "--target", "127.0.2.250/24", "--target", "127.0.3.250/24")
    change("config", "set", "ssh.user", "1_000")
    change("config", "set", "ssh.port", "2222")
    change("node", "add", "spark[01-02]", "--address", "127.0.1.[1-2]", "--storage-address", "127.0.2.[1-2]",
           "--pool", "gpu-a", "--pool", "all")
    change("node", "set", "spark01", "--mac", "02:00:00:00:00:01")
    change("node", "add", "Spark03", "--address", "fd00::3", "--storage-address", "127.0.3.3",
           "--pool", "gpu_a", "--mac", "02:00:00:00:00:03")
    change("node", "add", "store", "--address", "127.0.1.4", "--storage-address", "127.0.2.4")
    change("node", "add", "12h", "--address", "127.0.1.5", "--mac", "02:00:00:00:00:05", "--pool", "2nd")
    change("group", "add", "cs101", "--pool", "gpu-a", "--pool", "gpu_a")
    change("user", "add", "ada", "--group", "cs101")
    change("group", "add", "idle", "--pool", "spare")
    change("node", "assign", "spark02", "ada")
    change("export", "add", "ImageNet", "--path", "/srv/data/CS 4800 {é} 'raw'", "--quota", "2T")
    change("export", "grant", "ImageNet", "--group", "cs101")
    change("export", "add", "my_project")
    change("export", "grant", "my_project", "--user", "ada", "--rw")
    change("export", "add", "my-project")
    # As if all nodes but 12h had been enrolled.
    with contextlib.closing(sqlite3.connect(sparklab.folder / "state/records.db")) as records, records:
        records.execute("UPDATE node_states SET state = 'ready' WHERE node_id NOT IN"
                        " (SELECT id FROM hosts WHERE name = '12h')")
    return sparklab
