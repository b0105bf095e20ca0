"""The backup with restic, and the drill after the loss of a server and the controller."""

import json

from .first_steps import ROOT
from .homes import FILL, FINGERPRINT

PASSWORD = "correct horse battery staple"
PROGRAM = "/var/lib/sparklab-host/restic/main.pl"

# Folders' tops too. The times of what apply or a restore makes are left out.
TOPS = f"cd {ROOT} && find home share -maxdepth 3 -type d | sort | xargs -d '\\n' getfacl -np"


def adapted(script):
    """Without the sparse terabyte, which restic 0.14 would write out, and for guests that lack attr's tools."""
    lines = [line.replace("xargs -0", "xargs -0r") for line in script.splitlines() if "work/sparse" not in line]
    return "\n".join(f"! type getfattr >/dev/null 2>&1 || {line}" if "etfattr" in line else line for line in lines)


def fill(server, folder, uid):
    server.run(["bash", "-c", adapted(FILL), "-", folder, str(uid)])


def contents(server, folder):
    acls = "find . -mindepth 1 ! -type l -print0 | sort -z | xargs -0r getfacl -n | cat -v"
    return server.run(["bash", "-c", f"{adapted(FINGERPRINT)}\n{acls}", "-", folder]).lines


def vault_on_controller(lab, folder):
    """Gives the options for a repository there, which servers reach as admin. It outlasts lose_controller()."""
    key = lab.new_key("vault")
    lab.ctl.run(f"install -d -o admin {folder} ~admin/.ssh && cat {key.public_path} >>~admin/.ssh/authorized_keys")
    return ["--repository", f"sftp:admin@{lab.ctl.address}:{folder}", "--ssh-key", key.path,
            "--password-file", lab.file("password", f"\ufeff{PASSWORD}\r\n")]


def restic(host, repository, *words, check=True):
    """As an administrator would run it by hand."""
    return host.run(["env", f"RESTIC_PASSWORD={PASSWORD}", "restic", "--no-cache", "-r", repository, *words],
                    check=check)


def tags_of_backups(host, repository):
    rows = json.loads(restic(host, repository, "snapshots", "--json", "--no-lock").stdout)
    return [{"id": row["id"], **dict(tag.split("=") for tag in row["tags"])} for row in rows]


def picture(lab, server, folders):
    """All that must be the same after a disaster, but for the journal."""
    def ask(*words):
        return lab.sparklab(*words, "--json").json

    return {"users": ask("user", "list"), "exports": ask("export", "list"), "groups": ask("group", "list"),
            "tops": server.run(TOPS).lines, **{folder: contents(server, folder) for folder in folders}}


def journal_rows(lab):
    query = "SELECT * FROM journal ORDER BY seq"
    return lab.ctl.run(["sqlite3", "/var/lib/sparklab/records.db", query]).lines


def lose_controller(lab):
    lab.ctl.run("rm -r /etc/sparklab /var/lib/sparklab")
