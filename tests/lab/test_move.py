"""Several servers: where homes go, and `user move`."""

import pytest

from support import local_person, set_up, wait_until
from support.faults import seeded, size
from support.homes import executor_killed

FILL = r"""set -e; cd "$1"
    mkdir -p 'a b/deep' && head -c 300K /dev/urandom >'a b/deep/data' && ln 'a b/deep/data' twin
    ln -s /etc/shadow link && truncate -s 8M sparse && mkfifo pipe && touch -- $'-odd\nname'
    setfacl -m u:1234:r twin && setfattr -n user.colour -v red twin
    chown -hR "$2:$2" . && chown 4321 sparse"""
DESCRIBE = r"""set -e; cd "$1"
    find . -mindepth 1 -printf '%p %y %U %G %m %n %T@ %l\n' | sort
    sha256sum twin; getfacl -n twin; getfattr -d twin; stat -c '%s %b' sparse"""


@pytest.fixture(scope="module")
def lab(make_module_lab):
    return set_up(make_module_lab(nodes=2, servers=2))


def add_person_with_home(lab, login):
    """Returns a user with a filled home, the server that has it, and the other."""
    person = local_person(lab, login)
    here, there = sorted(lab.servers, key=lambda server: not server.exists(person.stored_home))
    here.run(["bash", "-c", FILL, "-", person.stored_home, person.uid])
    return person, here, there


def describe(server, person):
    return server.run(["bash", "-c", DESCRIBE, "-", person.stored_home]).stdout


def leftovers(server):
    return server.run("ls -d /srv/lab/home/.sparklab* /var/lib/sparklab-host/move.*;"
                      "grep sparklab-move ~admin/.ssh/authorized_keys", check=False).stdout


def state(lab, person):
    return lab.sparklab("user", "show", person, "--json").json["state"]


def test_new_homes_go_where_most_is_unpromised(lab):
    def server_of(login):
        return next(server for server in lab.servers if server.exists(f"/srv/lab/home/{login}"))

    lab.sparklab("user", "add", "large", "--quota", "100T")
    lab.sparklab("user", "add", "small1", "small2", "--quota", "1G")
    assert server_of("small1") == server_of("small2") != server_of("large")


def test_a_home_moves_whole_and_the_original_goes(lab):
    ada, here, there = add_person_with_home(lab, "ada")
    before = describe(here, ada)
    lab.sparklab("user", "move", ada, "--server", there)

    assert describe(there, ada) == before and not here.exists(ada.stored_home)
    assert ada.can_log_in(lab.nodes[0]) and ada.nfs(lab.nodes[0]).can_write(f"{ada.home}/new")
    assert there.exists(f"{ada.stored_home}/new")
    assert [leftovers(server) for server in lab.servers] == ["", ""]
    assert lab.sparklab("user", "move", ada, "--server", there, "--json").json["changes"] == []

    lab.nodes[1].stop("sshd")
    lab.sparklab("user", "move", ada, "--server", here, "--force", "--via", here.storage_address)
    lab.nodes[1].start("sshd")
    lab.sparklab("apply")
    assert here.exists(f"{ada.stored_home}/new") and not there.exists(ada.stored_home)


def test_a_silent_node_halts_the_move_and_a_damaged_copy_is_mended(lab):
    bob, here, there = add_person_with_home(lab, "bob")
    before, node = describe(here, bob), lab.nodes[1]
    node.stop("sshd")
    assert str(node) in lab.sparklab("user", "move", bob, "--server", there, expect=3).stderr
    assert describe(here, bob) == before and not there.exists(bob.stored_home)

    there.run(f"""set -e; cd /srv/lab/home/.sparklab-move.{bob.uid}/copy
        touch -r twin /run/time; printf broken | dd of=twin conv=notrunc; touch -r /run/time twin""")
    node.start("sshd")
    lab.sparklab("user", "move", bob, "--server", there)
    assert describe(there, bob) == before and state(lab, bob) == "active"


def test_naming_the_present_server_calls_a_move_off(lab):
    cy, here, there = add_person_with_home(lab, "cy")
    before, node = describe(here, cy), lab.nodes[1]
    node.stop("sshd")
    lab.sparklab("user", "move", cy, "--server", there, expect=3)
    assert state(lab, cy) == "suspended"
    node.start("sshd")
    lab.sparklab("user", "move", cy, "--server", here)
    assert describe(here, cy) == before and cy.can_log_in(node)
    assert not there.exists(cy.stored_home) and [leftovers(server) for server in lab.servers] == ["", ""]


@pytest.mark.parametrize("index, sign", enumerate(["copy/twin", "sealed", "placed"]))
def test_a_killed_move_resumes(lab, index, sign):
    person, here, there = add_person_with_home(lab, f"kim{index}")
    before = describe(here, person)
    watched = here if sign == "sealed" else there
    watch = f"until test -e /srv/lab/home/.sparklab-move.{person.uid}/{sign}; do sleep .01; done"
    with watched.spawn(watch) as watcher:
        with lab.ctl.spawn(lab.sparklab_argv("user", "move", person, "--server", there)) as mover:
            wait_until(lambda: not watcher.running or not mover.running, timeout=300)
            assert mover.running
    assert here.exists(person.stored_home)

    lab.sparklab("user", "move", person, "--server", there)
    assert describe(there, person) == before and not here.exists(person.stored_home)
    assert state(lab, person) == "active" and [leftovers(server) for server in lab.servers] == ["", ""]


def test_a_move_whose_executor_is_killed_resumes(lab):
    """Each server runs about ten programs. $SPARKLAB_KILLS says at how many of them."""
    person, here, there = add_person_with_home(lab, "lou")
    before = describe(here, person)
    points = [(is_source, number) for is_source in (True, False) for number in range(1, 15)]
    for is_source, number in seeded("executor").sample(points, min(len(points), size("SPARKLAB_KILLS", 4))):
        with executor_killed(here if is_source else there, person, number) as was_killed:
            moved = lab.sparklab("user", "move", person, "--server", there, expect=(0, 1))
            assert moved.ok != was_killed()
        lab.sparklab("user", "move", person, "--server", there)
        assert describe(there, person) == before and not here.exists(person.stored_home)
        assert state(lab, person) == "active" and [leftovers(server) for server in lab.servers] == ["", ""]
        here, there = there, here


def test_an_original_that_changed_after_the_copy_is_kept(lab):
    dee, here, there = add_person_with_home(lab, "dee")
    late = f"{dee.stored_home}/late"
    # The write comes at the last moment: when the server looks for changes.
    here.write("/run/find",
               f'#!/bin/sh\ncase $* in *-cnewer*) echo work >{late} ;; esac\nexec /run/real-find "$@"\n', 0o755)
    here.run("cp /usr/bin/find /run/real-find && mount --bind /run/find /usr/bin/find")
    assert "has changed since it was copied" in lab.sparklab("user", "move", dee, "--server", there, expect=1).stderr
    here.run("umount /usr/bin/find")
    assert here.read(late) == "work\n" and state(lab, dee) == "active"

    there.run(f"mv /srv/lab/home/.sparklab-move.{dee.uid} /srv/lab/lost")
    assert "no longer has the copy" in lab.sparklab("user", "move", dee, "--server", there, expect=1).stderr
    assert "unfinished" in lab.sparklab("user", "move", dee, "--server", here, expect=1).stderr
    assert here.read(late) == "work\n"

    here.run(["mv", dee.stored_home, "/srv/lab/saved"])
    lab.sparklab("user", "move", dee, "--server", there)
    assert leftovers(here) == ""


def test_a_folder_in_the_way_is_not_overwritten(lab):
    eve, _, there = add_person_with_home(lab, "eve")
    there.write(f"{eve.stored_home}/other", "someone's")
    assert "exists already" in lab.sparklab("user", "move", eve, "--server", there, expect=1).stderr
    assert there.read(f"{eve.stored_home}/other") == "someone's" and state(lab, eve) == "active"
