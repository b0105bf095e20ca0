"""Running a command on many nodes."""

import pytest

from support import enroll

NAMES = ["spark1", "spark01", "spark09", "spark10"]


@pytest.fixture(scope="module")
def lab(make_module_lab):
    """The hosts spark01 to spark04, recorded under names that differ in their zeros."""
    lab = make_module_lab(nodes=4, servers=0)
    lab.sparklab("init")
    addresses = ",".join(node.address for node in lab.nodes)
    lab.sparklab("node", "add", ",".join(NAMES), "--address", addresses)
    enroll(lab, NAMES)
    return lab


def run(lab, hosts, command, *options, expect=0):
    result = lab.sparklab("node", "run", hosts, "--json", *options, "--", command, expect=expect)
    return {outcome["host"]: outcome for outcome in result.json}


def test_names_that_differ_in_zeros_are_four_hosts_and_survive_folding(lab):
    [line] = lab.sparklab("node", "run", "@default", "--", "true").lines
    folded = line.split()[0]
    assert "[" in folded
    reached = {name: outcome["stdout"] for name, outcome in run(lab, folded, "hostname").items()}
    assert reached == {name: f"{node}\n" for name, node in zip(NAMES, lab.nodes)}


def test_a_command_runs_as_root_unless_told_otherwise(lab):
    assert run(lab, "spark1", "id -un")["spark1"]["stdout"] == "root\n"
    assert run(lab, "spark1", "id -un", "--no-sudo")["spark1"]["stdout"] == "admin\n"


def test_megabytes_on_stderr_do_not_hide_the_status(lab):
    command = "[ $(hostname) != spark03 ] || { yes failure | head -c 4194304 >&2; exit 3; }"
    outcomes = run(lab, "@default", command, expect=1)
    statuses = {name: outcome["status"] for name, outcome in outcomes.items()}
    assert statuses == {"spark1": 0, "spark01": 0, "spark09": 3, "spark10": 0}
    assert len(outcomes["spark09"]["stderr"]) == 4194304


def test_a_command_that_is_killed_is_a_failure(lab):
    outcome = run(lab, "spark1", "kill -KILL $$", "--no-sudo", expect=1)["spark1"]
    assert (outcome["result"], outcome["status"]) == ("failed", 137)


def test_a_session_that_ends_without_a_status_is_a_failure(lab):
    kill_own_sshd = "kill -KILL $(ps -o ppid= -p $(ps -o sid= -p $$))"
    outcome = run(lab, "spark1", kill_own_sshd, "--no-sudo", expect=1)["spark1"]
    assert outcome["result"] != "ok" and outcome["status"] is None and outcome["detail"]


def test_a_command_that_never_ends_meets_the_timeout(lab):
    outcome = run(lab, "spark1", "sleep infinity", "--timeout", "1", expect=1)["spark1"]
    assert outcome["result"] != "ok" and outcome["status"] is None
