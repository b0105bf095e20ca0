"""Exports and hand-in folders on the kernel's NFS server stay closed to those whom they are not for."""

import pytest

from support import ROOT, add_export, directory_person, wait_until
from support.health import broken
from support.terms import write_term
from vmlab.steps import add_people


@pytest.fixture(scope="module")
def lab(running_lab):
    return running_lab


@pytest.fixture(scope="module")
def people(lab):
    return add_people(lab, "greta", "oskar")


def reads(person, path):
    return person.ssh(person.lab.nodes[0], f"cat {path}").lines == ["secret"]


def test_copying_as_root_does_not_open_an_export(lab, people):
    granted, outsider = people
    share, stored = add_export(lab, "filled", "--user", granted), f"{ROOT}/share/filled"
    lab.server.run("mkdir -m 755 /srv/source && echo secret >/srv/source/copied")
    permissions = ["getfacl", "-np", stored]
    closed = lab.server.run(permissions).stdout

    # The ACL alone holds against these two, before the guard has done anything.
    with broken(lab.server, "systemctl kill --signal STOP sparklab-guard",
                "systemctl kill --signal CONT sparklab-guard"):
        lab.server.run(f"tar -C /srv/source -c . | tar -C {stored} -x && rsync -a /srv/source/ {stored}/")
        assert lab.server.run(["stat", "-c", "%a", stored]).lines[0].endswith("755")
        assert reads(granted, f"{share}/copied") and not reads(outsider, f"{share}/copied")

    lab.server.run(f"cp -a /srv/source/. {stored}")
    wait_until(lambda: lab.server.run(permissions).stdout == closed)
    assert reads(granted, f"{share}/copied") and not reads(outsider, f"{share}/copied")


def test_a_folder_that_cannot_be_closed_is_not_exported(lab, people):
    granted, outsider = people
    folder = "/srv/plain/unclosed"
    lab.server.run(f"mkdir -m 755 {folder} && echo secret >{folder}/file")
    lab.sparklab("export", "add", "unclosed", "--path", folder, "--no-apply")
    with broken(lab.server, f"xfs_io -c 'chattr +i' {folder}", f"xfs_io -r -c 'chattr -i' {folder}"):
        lab.sparklab("export", "grant", "unclosed", "--user", granted, expect=3)
        assert not reads(outsider, "/lab/share/unclosed/file")
    lab.sparklab("apply")
    wait_until(lambda: reads(granted, "/lab/share/unclosed/file"))
    assert not reads(outsider, "/lab/share/unclosed/file")


def test_hand_ins_are_closed_to_classmates_and_open_to_staff(lab):
    node, mine = lab.nodes[0], "/lab/share/db100/hand-in/holly"
    holly, harry, hilda = (directory_person(lab, login) for login in ("holly", "harry", "hilda"))
    courses = {"db100": {"roster": ["holly", "harry"], "staff": "hilda"}}
    lab.sparklab("term", "onboard", write_term(lab, courses, name="winter"), "--strict")
    try:
        holly.ssh(node, f"""set -e; echo secret >work; cp work {mine}/open; chmod 600 work; mkdir -m 700 closed
            cp work closed; cp -p work {mine}/copied; mv closed {mine}
            for mode in o+rx g-rx; do chmod $mode {mine} 2>&1 | grep 'not permitted'; done""").expect(0)
        lab.sparklab("export", "grant", "db100", "--group", "db100", "--rw", expect=4)
        lab.sparklab("apply", lab.server)
        stored = f"{ROOT}/terms/winter/db100/hand-in/holly"
        lab.server.run(f"mkdir /srv/harrys && chown {harry.uid} /srv/harrys && cp -a /srv/harrys/. {stored}")
        wait_until(lambda: lab.server.run(["stat", "-c", "%u %a", stored]).lines == ["0 2770"])
        assert reads(holly, f"{mine}/open") and not reads(harry, f"{mine}/open")
        assert hilda.ssh(lab.nodes[1], f"cd {mine} && cat open copied closed/work").lines == ["secret"] * 3
    finally:
        lab.sparklab("term", "close", "winter", "--yes", "--strict")
