"""A host that hangs in mid-run costs about ssh.timeout and holds up no other; slow work goes on."""

import contextlib

import pytest

from support import configure, local_person, results, set_up, wait_until
from support.people import Person

SSH_TIMEOUT = 4
# Far less than any limit of the steps' own.
LIMIT = 45
WAITS = "while [ -e /run/hang ]; do sleep 0.2; done"
# What a dead disk does to a process, but it can be ended.
STOPS = "kill -STOP $$"


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = set_up(make_module_lab(nodes=2))
    configure(lab, {"ssh.timeout": SSH_TIMEOUT})
    return lab


@contextlib.contextmanager
def hanging(host, program, how, when="true"):
    real = host.run(f"readlink -f $(command -v {program})").stdout.strip()
    host.run(f"touch /run/hang && mkdir -p /run/real && cp {real} /run/real/{program}")
    host.write("/run/stand-in", f"""#!/bin/bash
        if [ -e /run/hang ] && {when}; then echo $$ >>/run/hung; {how}; fi
        exec /run/real/{program} "$@"
    """, 0o755)
    host.run(f"mount --bind /run/stand-in {real}")
    try:
        yield
    finally:
        host.run(f"umount -l {real} && unlink /run/hang && kill -CONT $(cat /run/hung); unlink /run/hung")
        host.run("flock /var/lib/sparklab-host/lock true")


def detail(answer, host):
    return next(row["detail"] for row in answer.json["hosts"] if row["host"] == host.name)


def test_a_hung_run_costs_the_timeout_and_so_does_its_lock(lab):
    hung, well = lab.nodes
    with hanging(hung, "perl", f"flock /var/lib/sparklab-host/lock sh -c '{WAITS}'", "[ ! -e /run/hung ]"):
        answer = lab.sparklab("user", "add", "ada", "--json", timeout=LIMIT)
        assert results(answer) == {"nfs1": "changed", hung.name: "failed", well.name: "changed"}
        answer = lab.sparklab("user", "suspend", "ada", "--json", timeout=LIMIT)
        assert "waiting for an earlier run" in detail(answer, hung)
        assert results(answer)[well.name] == "changed"
    lab.sparklab("apply")


def test_a_hand_over_is_complete_while_another_node_hangs(lab):
    hung, node = lab.nodes
    key = lab.new_key("heir")
    configure(lab, {"ssh.timeout": 3600})
    command = lab.sparklab_argv("user", "add", "heir", "--node", node, "--ssh-key", key.public_path, "--yes", "--json")
    try:
        with contextlib.ExitStack() as stack:
            with hanging(hung, "perl", WAITS):
                adding = stack.enter_context(lab.ctl.spawn(command))
                wait_until(lambda: hung.exists("/run/hung"), what="the node to hang")
                heir = Person(lab, "heir", lab.sparklab("user", "show", "heir", "--json").json["uid"], key)
                wait_until(lambda: heir.nfs(node).can_list(heir.home), what="the new owner's exports")
            assert set(results(adding.wait().expect(0)).values()) == {"changed"}
    finally:
        configure(lab, {"ssh.timeout": SSH_TIMEOUT})
    lab.sparklab("status")


def test_a_step_that_has_nothing_to_wait_for_gets_no_more_time(lab):
    node = lab.nodes[0]
    with hanging(node, "visudo", WAITS):
        owner = local_person(lab, "boss", "--no-apply")
        answer = lab.sparklab("node", "assign", node, owner, "--sudo", "--yes", "--json", timeout=LIMIT)
        assert "cannot use the new sudoers file: no answer within" in detail(answer, node)
    lab.sparklab("apply")


def test_deleting_scratch_may_be_slow_but_not_stuck(lab):
    node = lab.nodes[1]
    first, second = (local_person(lab, login, "--no-apply") for login in ("first", "second"))
    deleting = '[[ $* == *--one-file-system* ]]'
    with hanging(node, "rm", STOPS, deleting):
        answer = lab.sparklab("node", "assign", node, first, "--yes", "--json", timeout=LIMIT)
        assert "while trying to remove the last users' scratch" in detail(answer, node)
        assert not first.nfs(node).can_list(first.home)
    lab.sparklab("apply")

    with hanging(node, "rm", f"sleep {2 * SSH_TIMEOUT + 2}", deleting):
        command = lab.sparklab_argv("node", "assign", node, second, "--yes", "--strict")
        with lab.ctl.spawn(command) as assigning:
            wait_until(lambda: node.exists("/run/hung"), what="the deleting to begin")
            lab.sparklab("apply", node)
            assigning.wait().expect(0)
    assert second.nfs(node).can_list(second.home) and not node.exists("/scratch/first")


def test_a_stuck_job_is_not_waited_for_and_is_taken_up_again(lab):
    leaver = local_person(lab, "leaver")
    lab.server.write(f"{leaver.stored_home}/thesis", "kept")
    lab.sparklab("user", "remove", leaver, "--yes")
    with hanging(lab.server, "zstd", STOPS):
        answer = lab.sparklab("user", "archive", leaver, "--yes", expect=1, timeout=LIMIT)
        assert "while trying to pack" in answer.stdout + answer.stderr
        assert lab.server.read(f"{leaver.stored_home}/thesis") == "kept"
    lab.sparklab("user", "archive", leaver, "--yes")
    assert not lab.server.exists(leaver.stored_home)
