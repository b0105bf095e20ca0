"""A course, a full home and an archive on the kernel's NFS server, with XFS quotas."""

import json
from pathlib import Path

import pytest

from support import ROOT, directory_person
from support.homes import fill_home, fingerprint
from support.terms import write_term
from vmlab.steps import add_people

COURSE = "/lab/share/ml200"


@pytest.fixture(scope="module")
def lab(running_lab):
    return running_lab


def test_students_read_the_materials_and_see_only_their_own_work(lab):
    shared, own = lab.nodes
    stella, stan, tess = (directory_person(lab, login) for login in ("stella", "stan", "tess"))
    courses = {"ml200": {"roster": ["stella", "stan"], "staff": "tess"}}
    lab.sparklab("term", "onboard", write_term(lab, courses), "--strict")

    def check(student, mate, node):
        student.ssh(node, f"""set -e; cd {COURSE}
            cat materials/notes materials/copied; echo answer >hand-in/{student}/work
            for denied in 'ls hand-in' 'ls hand-in/{mate}' 'cat hand-in/{mate}/work' 'touch forged' \\
                'touch materials/notes' 'mv hand-in/{student} hand-in/moved'; do
                $denied 2>&1 | grep 'Permission denied'
            done""").expect(0)

    tess.ssh(shared, f"cd {COURSE}/materials && echo 1 >notes && install -m 640 notes copied").expect(0)
    check(stella, stan, shared)
    lab.sparklab("node", "assign", own, stan, "--yes", "--strict")
    try:
        check(stan, stella, own)
        marking = f"cd {COURSE}/hand-in && cat */work && echo A >stella/marks"
        assert tess.ssh(shared, marking).expect(0).lines == ["answer", "answer"]
        assert stella.ssh(shared, f"cat {COURSE}/hand-in/stella/marks").lines == ["A"]
    finally:
        lab.sparklab("node", "release", own, "--yes", "--no-apply")
        lab.sparklab("term", "close", "fall", "--yes", "--strict")
    assert not stella.can_log_in(shared)


def test_a_nearly_full_home_is_told_once_and_keeps_its_files_and_quota_through_an_archive(lab):
    fay, = add_people(lab, "fay", options=["--quota", "4M"])
    inbox = lab.file("full-homes", "")
    # The guest runs this machine's Debian, without these two.
    for tool in "getfattr", "setfattr":
        lab.server.write(f"/usr/local/bin/{tool}", Path("/usr/bin", tool).read_bytes(), 0o755)
    fill_home(lab.server, fay.stored_home, fay.uid)
    lab.server.run(f"head -c 3500K /dev/zero >{fay.stored_home}/big && sync")
    files = fingerprint(lab.server, fay.stored_home)

    lab.sparklab("config", "set", "notify.command", f"cat >>{inbox}", "--no-apply")
    try:
        for _ in range(2):
            lab.sparklab("apply", lab.server)
    finally:
        lab.sparklab("config", "set", "notify.command", "", "--no-apply")
    messages = [json.loads(line) for line in inbox.read_text().splitlines()]
    assert [(m["event"], m.get("quota_bytes")) for m in messages if m["login"] == "fay"] == [
        ("welcome", None), ("nearly-full", 4 << 20),
    ]

    lab.sparklab("user", "remove", fay, "--no-apply")
    lab.sparklab("user", "archive", fay, timeout=600)
    assert not lab.server.exists(f"{ROOT}/home/fay")
    lab.sparklab("user", "add", fay, "--no-apply")
    lab.sparklab("user", "restore", fay, "--strict", timeout=600)
    assert fingerprint(lab.server, fay.stored_home) == files
    assert "No space left" in fay.ssh(lab.nodes[0], "rm -f x; dd if=/dev/zero of=x bs=1M count=1 conv=fsync").stderr
    fay.ssh(lab.nodes[0], "rm x big").expect(0)
