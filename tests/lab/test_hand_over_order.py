"""A node changes hands before the server's run is over only if the server exports nothing to it."""

import contextlib

import pytest

from support import at_step, configure, local_person, results, set_up, wait_until
from support.people import Person

EXPORTS = "/etc/ganesha/sparklab.conf"
DIE = 'kill -KILL "$1" "$2"'


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = set_up(make_module_lab(nodes=4))
    configure(lab, {"ssh.timeout": 3600})
    lab.sparklab("pool", "remove-node", "default", "spark[01-04]")
    at_step.prepare(lab.server)
    return lab


@contextlib.contextmanager
def adding_an_owner_while_the_server_stalls_and_dies(lab, login, node, expected):
    """A new user makes the server pending, whatever it exports to the node."""
    key = lab.new_key(login)
    command = lab.sparklab_argv("user", "add", login, "--node", node, "--ssh-key", key.public_path, "--json")
    # It dies in each further run of this command, too.
    stall = f"{at_step.PAUSE}; touch {at_step.FOLDER}/at-folder_make_home; {DIE}"
    with at_step.at_step(lab.server, "folder_make_home", stall), lab.ctl.spawn(command) as adding:
        wait_until(lambda: lab.server.exists(at_step.REACHED), what="the server to stall")
        heir = Person(lab, login, lab.sparklab("user", "show", login, "--json").json["uid"], key)
        yield heir
        lab.server.run(["touch", f"{at_step.FOLDER}/go-on"])
        assert results(adding.wait().expect(3)) == {"nfs1": "failed", node.name: expected}
    assert heir.can_log_in(node) == (expected == "changed")
    lab.sparklab("apply")
    assert heir.can_log_in(node) and heir.nfs(node).can_list(heir.home)


def test_a_node_without_exports_goes_ahead(lab):
    node = lab.nodes[0]
    with adding_an_owner_while_the_server_stalls_and_dies(lab, "early", node, "changed") as heir:
        wait_until(lambda: heir.can_log_in(node), what="the node to change hands")
        assert not heir.nfs(node).can_list(heir.home)


def test_a_node_with_a_rule_in_the_file_waits(lab):
    node = lab.nodes[1]
    # The running server is not asked, so the file alone must hold the node back.
    configure(lab, {"nfs.read_back": "no"})
    try:
        local_person(lab, "owner", "--node", node)
        lab.sparklab("node", "release", node, "--no-apply")
        with adding_an_owner_while_the_server_stalls_and_dies(lab, "heir", node, "pending") as heir:
            assert not heir.can_log_in(node)
    finally:
        configure(lab, {"nfs.read_back": ""})
    lab.sparklab("apply")


def test_a_node_with_a_rule_that_only_the_running_server_has_waits(lab):
    node = lab.nodes[2]
    owner = local_person(lab, "former", "--node", node)
    home = owner.nfs(node).resolve(owner.home)
    with_rule = lab.server.read(EXPORTS)
    lab.sparklab("node", "release", node)
    without_rule = lab.server.read(EXPORTS)
    lab.server.write(EXPORTS, with_rule)
    lab.server.run("kill -HUP $(cat /run/ganesha/ganesha.pid)")
    wait_until(lambda: owner.nfs(node).can_list(home))
    lab.server.write(EXPORTS, without_rule)
    with adding_an_owner_while_the_server_stalls_and_dies(lab, "later", node, "pending") as heir:
        assert not heir.can_log_in(node)


def test_a_node_waits_while_the_change_that_withdrew_its_rule_is_unfinished(lab):
    """The server's groups may still be the old ones, which the node's next rules must not meet."""
    node = lab.nodes[3]
    local_person(lab, "leaver", "--node", node)
    lab.sparklab("node", "release", node, "--no-apply")
    with at_step.at_step(lab.server, "ganesha_has_reloaded", DIE):
        lab.sparklab("apply", node, expect=3)
    assert "/leaver" not in lab.server.read(EXPORTS)
    with adding_an_owner_while_the_server_stalls_and_dies(lab, "next", node, "pending") as heir:
        assert not heir.can_log_in(node)
