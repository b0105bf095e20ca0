"""The backup off the server. The tests share a lab, and the last loses it. nfs2 is the spare."""

import hashlib
import re

import pytest

from support import FIRST_CONTACT, ROOT, add_export, add_node, add_server, enroll, local_person, wait_until
from support.backup import (
    PASSWORD, PROGRAM, contents, fill, journal_rows, lose_controller, picture, restic, tags_of_backups,
    vault_on_controller,
)

ADA, BOB, CY = (f"{ROOT}/home/{login}" for login in ["ada", "bob", "cy"])
DATA, COURSE, CLOSED = (f"{ROOT}/share/{name}" for name in ["data", "cs1", "cs0"])
TOKEN = "a-token-for-the-cloud"

# Runs restic, but at its command of that name first does what /run/fault says.
STAND_IN = r"""#!/bin/bash
read -r word action </run/fault
[[ " $* " != *" $word "* ]] || eval "$action"
exec /usr/bin/restic "$@"
"""


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab(nodes=1, servers=2)
    lab.sparklab("init")
    add_server(lab)
    add_node(lab, lab.nodes[0])
    enroll(lab, lab.nodes)
    lab.ada, lab.bob, lab.cy = (local_person(lab, login, "--no-apply") for login in ["ada", "bob", "cy"])
    lab.sparklab("user", "add", "dee", "--no-apply")
    lab.sparklab("export", "add", "cs0", "--kind", "course", "--no-apply")
    lab.sparklab("export", "add", "cs1", "--kind", "course", "--no-apply")
    add_export(lab, "data", "--user", "ada")
    lab.server.write(f"{ROOT}/home/dee/diary", "dear diary")
    lab.server.write(f"{CLOSED}/collected/final", "marked")
    lab.sparklab("export", "remove", "cs0", "--yes", "--no-apply")
    fill(lab.server, ADA, lab.ada.uid)
    fill(lab.server, DATA, lab.ada.uid)
    lab.server.run(f"rm {ADA}/.profile; echo mine >{ADA}/.bashrc; echo thesis | tee {BOB}/thesis >{CY}/thesis")

    lab.vault = lab.work / "vault"
    lab.access = vault_on_controller(lab, lab.vault)
    lab.sparklab("backup", "set", *lab.access, "--env-file", lab.file("env", f"export B2_ACCOUNT_KEY='{TOKEN}'\n"))
    lab.first_run = lab.sparklab("backup", "run")
    return lab


def backups(lab, name):
    return [row for row in tags_of_backups(lab.ctl, lab.vault) if row["name"] == name]


def with_fault(server, word, action):
    server.write("/usr/local/bin/restic", STAND_IN, 0o755)
    server.write("/run/fault", f"{word} {action}\n")


@pytest.fixture(autouse=True)
def no_fault(lab):
    yield
    lab.server.run("rm -f /usr/local/bin/restic", check=False)


def timer_runs(server):
    return server.run(["perl", PROGRAM, "run"], check=False)


def test_only_what_works_is_saved_and_no_server_can_read_the_state(lab):
    settings = lab.sparklab("config", "list").stdout
    wrong = lab.file("wrong", "another long password")
    assert "wrong password" in lab.sparklab("backup", "set", *lab.access[:-1], wrong, expect=1).stderr
    inside = lab.sparklab("backup", "set", "--repository", f"{ROOT}/x", "--password-file", wrong, expect=1)
    assert "the lab's own" in inside.stderr and not lab.server.exists(f"{ROOT}/x")
    assert lab.sparklab("config", "list").stdout == settings
    shown = lab.sparklab("backup", "set", "--repository", "rest:https://me:hunter2@vault/", "--dry-run",
                         "--password-file", wrong, "--json")
    assert "rest:https://me:***@vault/" in shown.stdout and "hunter2" not in shown.stdout + shown.stderr

    assert not lab.ctl.run(["grep", "-rF", "-e", PASSWORD, "-e", TOKEN, "/etc/sparklab", "/var/lib/sparklab",
                            "--exclude-dir=secrets"], check=False).ok
    key = lab.ctl.read("/var/lib/sparklab/secrets/id_ed25519").splitlines()[2]
    state_key = lab.ctl.run("sqlite3 /var/lib/sparklab/secrets/passwords.db 'SELECT state_key FROM backup'").lines[0]
    assert not lab.server.run(["grep", "-rF", "-e", PASSWORD, "-e", key, "-e", state_key, "-e", "records.db",
                               "/var/lib/sparklab-host"], check=False).ok
    assert lab.server.run(f"grep -rl {TOKEN} /var/lib/sparklab-host | xargs stat -c %a").lines == ["600"]


def test_a_deleted_home_comes_back_beside_what_is_there(lab):
    assert re.search("read live.*data", lab.first_run.stderr)
    before = contents(lab.server, ADA)
    lab.server.run(f"mv {ADA}/work /srv/work && echo newer >{ADA}/work")
    lab.sparklab("backup", "restore", "--home", "ada")
    restored, = lab.server.run(f"ls -d {ADA}/restored-*").lines
    assert contents(lab.server, restored) == before and lab.server.read(f"{ADA}/work") == "newer\n"
    assert lab.server.run(["stat", "-c", "%u %a", restored]).lines == [f"{lab.ada.uid} 700"]
    assert "exists already" in lab.sparklab("backup", "restore", "--export", "data", "--to", restored, expect=1).stderr
    lab.server.run(f"rm -r {restored} {ADA}/work && mv /srv/work {ADA}/work")


def test_a_file_that_cannot_be_read_fails_the_backup(lab):
    lab.server.run(f"touch {DATA}/data")
    with_fault(lab.server, "files", 'exec setpriv --bounding-set -dac_override,-dac_read_search /usr/bin/restic "$@"')
    assert "the export data: restic could not read" in lab.sparklab("backup", "run", expect=1).stderr
    assert not lab.sparklab("backup", "list", "--export", "data", "--json").json[0]["complete"]


def test_a_huge_sparse_file_holds_nothing_up_and_a_mount_inside_a_home_is_backed_up(lab):
    lab.server.run(f"truncate -s 8T {DATA}/holes; mkdir {CY}/disk; mount -t tmpfs none {CY}/disk; echo in >{CY}/disk/x")
    try:
        assert "the export data: its sparse files" in lab.sparklab("backup", "run", expect=1).stderr
    finally:
        lab.server.run(f"rm {DATA}/holes; umount {CY}/disk; rmdir {CY}/disk")
    assert "incomplete" in backups(lab, "data")[-1]
    newest = backups(lab, "cy")[-1]["id"]
    assert restic(lab.ctl, lab.vault, "dump", "--no-lock", newest, "/files/disk/x").stdout == "in\n"


def old_backup(lab, login):
    """Adds one from 1970, and gives the start of its id."""
    tags = {**backups(lab, login)[0], "at": 1}
    tags = ",".join(f"{key}={value}" for key, value in tags.items() if key != "id")
    made = restic(lab.ctl, lab.vault, "backup", "--host", lab.server, "--tag", tags, "/etc/hostname")
    lab.ctl.run(["chown", "-R", "admin", lab.vault])
    return re.search(r"snapshot (\w+) saved", made.stdout)[1]


def killed_at_lock(lab, number):
    """Kills a run once restic has taken that many locks, the last of which stays. False if it ends first."""
    def locks():
        return {path.name for path in (lab.vault / "locks").iterdir() if len(path.name) == 64}

    before, seen = locks(), set()
    with lab.server.spawn(["perl", PROGRAM, "run"]) as run:
        wait_until(lambda: seen.update(locks() - before) or len(seen) >= number or not run.running, timeout=300)
        return run.running or not run.wait().expect(0).ok


def test_kills_lose_nothing_while_the_expired_and_the_purged_go_and_the_held_stay(lab):
    expired, held = old_backup(lab, "bob"), old_backup(lab, "cy")
    for words in [("config", "set", "backup.days", 1), ("config", "set", "backup.months", 0), ("user", "hold", "cy"),
                  ("config", "set", "backup.parallel", 1), ("user", "remove", "dee")]:
        lab.sparklab(*words, "--no-apply")
    before = tags_of_backups(lab.ctl, lab.vault)
    diary = hashlib.sha256(b"dear diary").hexdigest()
    assert diary in restic(lab.ctl, lab.vault, "list", "blobs", "--no-lock").stdout
    assert "leave the backups at the next run" in lab.sparklab("user", "purge", "dee", "--yes").stderr
    # She comes back before the next run, and with the same project.
    lab.sparklab("user", "add", "dee")
    lab.server.write(f"{BOB}/thesis", "revised")

    # Each run gets one step further: the state, the folders, the removal and the prune.
    kills = next(count for count in range(20) if not killed_at_lock(lab, 2 if count else 1))
    assert kills >= 3
    after = tags_of_backups(lab.ctl, lab.vault)
    assert {row["id"][:8] if row["name"] != "dee" else "dee" for row in before if row not in after} == {expired, "dee"}
    assert held in {row["id"][:8] for row in after}
    assert {row in before for row in after if row["name"] == "dee"} == {False}
    assert diary not in restic(lab.ctl, lab.vault, "list", "blobs", "--no-lock").stdout
    newest = [row["id"] for row in after if row["name"] == "bob"][-1]
    assert restic(lab.ctl, lab.vault, "dump", "--no-lock", newest, "/files/thesis").stdout == "revised"


def test_the_check_finds_a_file_that_does_not_come_back(lab):
    with_fault(lab.server, "restore", '/usr/bin/restic "$@"; find /srv/lab/.sparklab-restore.0 -name thesis -exec'
               ' sh -c \'cp -p $0 /run/t; printf X | dd of=$0 conv=notrunc; touch -r /run/t $0\' {} \\; ; exit')
    result, = lab.sparklab("backup", "check", "--json", expect=3).json
    assert {problem.split(": ")[1] for problem in result["problems"]} == {"thesis does not come back as it was"}
    assert re.search(r"compared [1-9]\d* files", result["detail"])


def test_the_repository_and_its_password_bring_the_same_lab_back(lab):
    old, new = lab.servers
    folders = [ADA, BOB, DATA, COURSE, CLOSED]
    lab.sparklab("user", "suspend", "bob", "--no-apply")
    lab.sparklab("user", "remove", "cy", "--no-apply")
    lab.sparklab("user", "archive", "cy")
    timer_runs(old).expect(0)
    before, journal = picture(lab, old, folders), journal_rows(lab)
    good = tags_of_backups(lab.ctl, lab.vault)
    old.stop()
    lose_controller(lab)

    restore = ["backup", "restore", *lab.access, *FIRST_CONTACT, "--address", new.address,
               "--target", f"{new.storage_address}/24"]
    with_fault(new, "--target", '/usr/bin/restic "$@"; kill -KILL 0')
    lab.sparklab(*restore, expect=1)
    new.run("rm /usr/local/bin/restic")
    assert "exports nothing" in lab.sparklab("apply", expect=3).stdout
    assert not lab.ada.nfs("spark01").can_list(f"{new.storage_address}:{ADA}")
    assert "may be lost" in timer_runs(new).stdout and tags_of_backups(lab.ctl, lab.vault) == good

    lab.sparklab(*restore)
    assert lab.sparklab("backup", "list", "--export", "cs0", "--json").json
    assert picture(lab, new, folders) == before and journal_rows(lab)[:len(journal)] == journal
    assert lab.ada.can_log_in("spark01") and lab.ada.nfs("spark01").read(f"{lab.ada.home}/.bashrc") == "mine\n"
    assert not lab.bob.nfs("spark01").can_list(lab.bob.home)
    lab.sparklab("audit", "verify")
    lab.sparklab("user", "restore", "cy")
    assert new.read(f"{CY}/thesis") == "thesis\n"
