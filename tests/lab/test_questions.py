"""What would end people's work asks first, and keeps no other command waiting meanwhile."""

import pytest

from support import journal, local_person, results, set_up, states, wait_until
from support.terminal import converse
from support.terms import write_term

NODE, OTHER = "spark01", "spark02"
QUESTION = "Go ahead?"


@pytest.fixture(scope="module")
def module_lab(make_module_lab):
    return set_up(make_module_lab(nodes=2))


@pytest.fixture(scope="module")
def people(module_lab):
    return [local_person(module_lab, login) for login in ("ada", "bob", "cy")]


@pytest.fixture
def lab(module_lab, people):
    yield module_lab
    uids = ",".join(str(person.uid) for person in people)
    for node in module_lab.nodes:
        node.run(f"find /scratch -type f -delete; kill -KILL $(ps -o pid= -U {uids})", check=False)
        wait_until(lambda: not any(person.has_job(node.name) for person in people))
    module_lab.sparklab("node", "release", f"{NODE},{OTHER}", "--yes")


def refused(lab, *command):
    """What the refusal says. It has changed nothing, and a dry run says the same."""
    before = journal(lab)
    refusal = lab.sparklab(*command, expect=4).stderr.splitlines()[-1]
    rehearsal = lab.sparklab(*command, "--dry-run").stderr
    assert journal(lab) == before
    losses = refusal.split("nothing was changed: ")[1].split("; ")[:-1]
    assert all(f"warning: {loss}\n" in rehearsal for loss in losses)
    return losses


def test_a_hand_over_names_those_with_jobs_or_scratch_and_no_other(lab, people):
    ada, bob, cy = people
    ada.start_job(NODE)
    bob.start_job(NODE)
    lab.host(NODE).run("mkdir /scratch/bob/empty; echo weights >/scratch/cy/checkpoint")
    assert refused(lab, "node", "assign", NODE, ada) == [
        f"bob would lose running processes on {NODE}", f"cy would lose scratch files on {NODE}"]
    assert bob.has_job(NODE) and lab.host(NODE).exists("/scratch/cy/checkpoint")

    lab.sparklab("node", "assign", NODE, ada, "--yes")
    assert not bob.has_job(NODE) and not lab.host(NODE).exists("/scratch/cy/checkpoint")
    assert refused(lab, "node", "release", NODE) == [f"ada would lose running processes on {NODE}"]


def test_an_idle_node_changes_hands_unasked_but_not_over_an_assignment(lab, people):
    ada, bob, _ = people
    lab.sparklab("node", "assign", NODE, ada)
    assert refused(lab, "node", "assign", NODE, bob) == [f"ada would lose the assignment of {NODE}"]
    lab.sparklab("node", "assign", NODE, ada, bob)
    lab.sparklab("node", "release", NODE)


@pytest.mark.parametrize("command", [
    f"pool remove-node default {NODE}", f"node set {NODE} --pool other", "group set everyone --no-pools",
    f"node remove {NODE}",
])
def test_a_change_of_pool_asks_before_it_ends_a_job(lab, people, command):
    people[1].start_job(NODE)
    lab.host(NODE).run("echo kept >/scratch/cy/checkpoint")
    assert refused(lab, *command.split()) == [f"bob would lose running processes on {NODE}"]
    assert people[1].has_job(NODE)


def test_a_node_that_does_not_answer_is_not_taken_for_idle(lab, people):
    lab.host(OTHER).stop("sshd")
    try:
        assert refused(lab, "node", "assign", OTHER, "ada") == [
            f"bob cy may lose work, since there is no answer from {OTHER}"]
        lab.sparklab("node", "assign", OTHER, "ada", "--yes", "--no-apply")
        assert refused(lab, "node", "release", OTHER) == [f"ada may lose work, since there is no answer from {OTHER}"]
    finally:
        lab.host(OTHER).start("sshd")
        lab.sparklab("apply")


def test_removing_a_group_looks_at_the_sparks_of_those_who_leave_with_it(lab):
    lab.sparklab("group", "import", "thesis", lab.file("thesis", "gil\n"), "--no-apply")
    lab.sparklab("node", "assign", NODE, "gil")
    node = lab.host(NODE)
    node.write("/scratch/gil/model", "weights")
    job = node.run("setpriv --reuid gil sleep 600 </dev/null &>/dev/null & echo $!").stdout.strip()
    wait_until(lambda: node.run("pgrep -u gil", check=False).ok)
    assert refused(lab, "group", "remove", "thesis") == [
        "gil would be shut out with the loss of thesis", f"gil would lose running processes on {NODE}"]
    node.run(f"kill {job}")
    lab.sparklab("group", "remove", "thesis", "--yes")
    assert node.exists("/scratch/gil/model")


def test_a_withdrawal_from_a_named_person_never_asks(lab):
    dee = local_person(lab, "dee", "--node", NODE)
    dee.start_job(NODE)
    lab.sparklab("user", "remove", dee)
    assert not dee.has_job(NODE)


def while_asked(lab, command, other, expect):
    """Runs the other command while the question waits, and then says yes."""
    def answer(shown):
        lab.sparklab(*other, timeout=60)
        return "y"

    return converse(lab, command, [(QUESTION, answer)], expect=expect)


def test_a_question_holds_no_withdrawal_up_and_its_yes_still_counts(lab, people):
    ada, bob, cy = people
    bob.start_job(NODE)
    converse(lab, ["node", "assign", NODE, ada], [(QUESTION, "n")], expect=4)
    assert bob.has_job(NODE)

    while_asked(lab, ["node", "assign", NODE, ada], ["user", "suspend", cy], expect=0)
    assert states(lab)["cy"] == "suspended" and not cy.can_log_in(OTHER)
    assert not bob.has_job(NODE) and not bob.can_log_in(NODE)
    assert lab.sparklab("node", "show", NODE, "--json").json["owners"]
    lab.sparklab("audit", "verify")
    lab.sparklab("user", "resume", cy)


def test_a_yes_does_not_count_for_records_that_have_changed_since(lab, people):
    ada, bob, cy = people
    bob.start_job(NODE)
    late = while_asked(lab, ["node", "assign", NODE, ada], ["node", "assign", NODE, cy, "--yes"], expect=4)
    assert "run it again" in late.stderr
    assert cy.can_log_in(NODE) and not ada.can_log_in(NODE)


def test_a_running_term_is_not_ended_unasked(lab):
    courses = {"cs101": {"roster": ["eve", "fay"]}}
    lab.sparklab("term", "onboard", write_term(lab, courses))
    shut_out = "eve fay would be shut out of the courses of fall, "
    [closing] = refused(lab, "term", "close", "fall")
    assert closing.startswith(shut_out + "which runs until 2099")
    [ending] = refused(lab, "term", "onboard", write_term(lab, courses, end="2021-01-01"))
    assert ending.startswith(shut_out + "whose end would be 2021")
    [starting] = refused(lab, "term", "onboard", write_term(lab, courses, start="2098-01-01"))
    assert starting.startswith(shut_out + "whose start would be 2098")
    assert states(lab)["eve"] == "active"

    lab.sparklab("term", "onboard", write_term(lab, courses, end="2098-01-01"))
    lab.sparklab("term", "onboard", write_term(lab, courses, end="2021-01-01"), "--yes")
    assert states(lab)["eve"] == "removed"
    lab.sparklab("term", "close", "fall")


def planned_and_done(lab):
    def outcome(result):
        return ([(change["action"], change["subject"]) for change in result.json["changes"]],
                results(result), {host["host"]: set(host["topics"]) for host in result.json["hosts"]})

    before = journal(lab)
    plan = lab.sparklab("plan", "--check", "--json", expect=3)
    assert journal(lab) == before
    return outcome(plan), outcome(lab.sparklab("apply", "--json"))


def test_plan_predicts_that_a_node_is_closed_to_its_pool(lab, people):
    lab.host(OTHER).run("useradd -G sudo intruder")
    try:
        plan, done = planned_and_done(lab)
        assert not people[0].can_log_in(OTHER)
    finally:
        lab.host(OTHER).run("userdel intruder")
        lab.sparklab("apply")
    assert plan[0] == done[0] == [("node.hold", OTHER)]
    assert plan[1] == {"nfs1": "would-change", NODE: "unchanged", OTHER: "would-change"}
    assert all(plan[2][host] >= topics for host, topics in done[2].items())


def test_plan_predicts_the_exports_that_follow_a_hand_over(lab):
    lab.sparklab("node", "assign", NODE, "ada", "--no-apply")
    assert "own/ada" in lab.sparklab("plan", "--diff").stdout
    plan, done = planned_and_done(lab)
    assert plan[0] == done[0] == [("node.cleared", NODE)]


def test_a_command_is_journalled_before_it_runs_on_the_nodes(lab):
    command = "touch /run/began; while [ -e /run/began ]; do sleep 0.05; done"
    with lab.ctl.spawn(lab.sparklab_argv("node", "run", f"{NODE},{OTHER}", "--", command)):
        wait_until(lambda: all(node.exists("/run/began") for node in lab.nodes))
        entries = lab.sparklab("audit", "log", "--action", "node.run", "--json").json
        lab.sparklab("group", "add", "meanwhile")
        for node in lab.nodes:
            node.run("rm /run/began")
    assert sorted((entry["subject"], entry["detail"]) for entry in entries) == [
        (NODE, f"as root: {command}"), (OTHER, f"as root: {command}")]


def test_an_assignment_that_has_just_expired_refuses_no_withdrawal(lab, people):
    ada, bob, cy = people
    lab.sparklab("node", "assign", f"{NODE},{OTHER}", cy)
    lab.sparklab("export", "add", "weights", "--no-apply")
    lab.sparklab("export", "grant", "weights", "--user", ada, "--no-apply")
    lab.sparklab("export", "grant", "weights", "--user", bob, "--rw", "--no-apply")
    lab.sparklab("node", "assign", NODE, cy, "--until", "+2s", "--no-apply")
    wait_until(lambda: not lab.sparklab("why", cy, "--node", NODE, expect=(0, 3)).ok)

    assert "read-only there" in lab.sparklab("user", "suspend", cy).stderr
    assert not cy.can_log_in(OTHER)
    lab.sparklab("export", "remove", "weights")
    lab.sparklab("user", "resume", cy)
