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
    lab.sparklab("node", "assign", own, stan, "--strict")
    try:
        check(stan, stella, own)
        marking = f"cd {COURSE}/hand-in && cat */work && echo A >stella/marks"
        assert tess.ssh(shared, marking).expect(0).lines == ["answer", "answer"]
        assert stella.ssh(shared, f"cat {COURSE}/hand-in/stella/marks").lines == ["A"]
    finally:
        lab.sparklab("node", "release", own, "--no-apply")
        lab.sparklab("term", "close", "fall", "--strict")
    assert not stella.can_log_in(shared)
