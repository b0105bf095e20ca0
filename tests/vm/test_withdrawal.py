"""What a process that is already inside a folder can do once its user has lost it."""

import pytest

from support import ROOT, wait_until
from vmlab.steps import add_people

# Direct reads go past the node's cache. The file is one that anybody may read.
INSIDE = r"""cd "$1" && exec 3<>file && touch before || exit
    until test -e /run/withdrawn.$2; do sleep .2; done
    dd if=/proc/self/fd/3 iflag=direct bs=4k count=1 status=none && echo READ
    { echo more >&3 && sync /proc/self/fd/3; } && echo WROTE
    touch after && echo CREATED
    echo tried"""


@pytest.fixture(scope="module")
def lab(running_lab):
    return running_lab


@pytest.fixture(scope="module")
def stayer(lab):
    """Keeps the node's rules as they are."""
    return add_people(lab, "wilma")[0]


def goes_on_inside(lab, person, folder, stored, *withdrawal):
    """Only the server hears of the withdrawal, as when the node does not answer."""
    node = lab.nodes[0]
    lab.server.run(f"install -d -m 777 {stored}/deep && echo secret >{stored}/deep/file && "
                   f"chmod 666 {stored}/deep/file")
    become = ["setpriv", "--reuid", person.uid, "--regid", person.uid, "--clear-groups"]
    with node.spawn([*become, "bash", "-c", INSIDE, "-", f"{folder}/deep", person.login]) as job:
        wait_until(lambda: lab.server.exists(f"{stored}/deep/before"))
        lab.sparklab(*withdrawal, "--no-apply")
        lab.sparklab("apply", lab.server)
        node.run(["touch", f"/run/withdrawn.{person}"])
        said = job.wait().lines
    assert lab.server.read(f"{stored}/deep/file") == "secret\n"
    return said != ["tried"]


def test_a_revoked_export_answers_no_more(lab, stayer):
    person, = add_people(lab, "willy")
    lab.sparklab("export", "add", "withdrawn", "--no-apply")
    lab.sparklab("export", "grant", "withdrawn", "--user", f"{stayer},{person}", "--rw", "--strict")
    assert not goes_on_inside(lab, person, "/lab/share/withdrawn", f"{ROOT}/share/withdrawn",
                              "export", "revoke", "withdrawn", "--user", person)
    assert stayer.ssh(lab.nodes[0], "cat /lab/share/withdrawn/deep/file").lines == ["secret"]


def test_nor_does_a_suspended_users_home(lab, stayer):
    person, = add_people(lab, "wanda")
    assert not goes_on_inside(lab, person, person.home, person.stored_home, "user", "suspend", person)
    lab.sparklab("apply")
