"""Random commands against a model. $SPARKLAB_COMMANDS says how many, and $SPARKLAB_SEED which."""

import copy
import json
import shlex

import pytest

from support import set_up
from support.access import View, Watch, path_on
from support.audit import moment
from support.faults import check_records, seeded, size
from support.model import Model
from support.program import judge

USERS = [f"u{number}" for number in range(7)]
GROUPS = ["g0", "g1", "g2"]
EXPORTS = ["e0", "e1", "e2"]
NODES = ["spark01", "spark02"]
POOLS = ["default", "p1"]
BATCH = 30
# These take access away or follow a roster, so they go ahead whatever they leave on a node.
NEVER_REFUSED = {"user remove", "user suspend", "group remove", "group remove-member", "group import",
                 "export revoke", "export remove", "node release", "node quarantine", "pool remove-node"}
VERBS = {
    "user add": 4, "user remove": 2, "user suspend": 1, "user resume": 3, "group add-member": 5,
    "group remove-member": 3, "group import": 3, "group set": 2, "group remove": 1, "export grant": 9,
    "export revoke": 3, "export remove": 1, "pool add-node": 3, "pool remove-node": 1, "node assign": 2,
    "node release": 3, "node quarantine": 1, "node resume": 3,
}


def change(model, dice, lab):
    """Makes one change to the model. Returns its verb, and the commands' arguments."""
    [verb] = dice.choices(list(VERBS), list(VERBS.values()))
    group, export, node, pool = map(dice.choice, [GROUPS, EXPORTS, NODES, POOLS])
    present = sorted(model.users - model.removed)
    if len(model.here()) < 2:
        verb = "user add"
    user = dice.choice(USERS if verb == "user add" else present)
    holder = dice.choice([user, group, group, "everyone"])
    grantee = ["--user" if holder == user else "--group", holder]
    again = []
    match verb:
        case "user add":
            words = [user, "--ssh-key", lab.key.public_path]
            model.users.add(user)
            model.with_key.add(user)
            model.by_hand.add(user)
            model.removed.discard(user)
        case "user remove":
            words = [user]
            model.removed.add(user)
            model.by_hand.discard(user)
            model.forget(user)
        case "user suspend" | "user resume":
            words = [user]
            (model.suspended.add if verb == "user suspend" else model.suspended.discard)(user)
        case "group add-member":
            words = [group, user]
            model.members.add((group, user, "manual"))
        case "group remove-member":
            words = [group, user]
            model.members -= {(group, user, "manual"), (group, user, "roster")}
        case "group import":
            roster = sorted({user, *dice.sample(USERS, 2)} - model.removed)
            words = [group, lab.file("-".join(roster), "\n".join(roster) + "\n"), "--max-removals", "100%"]
            model.users |= set(roster)
            model.members = {row for row in model.members if row[::2] != (group, "roster")}
            model.members |= {(group, member, "roster") for member in roster}
        case "group set":
            words = [group, "--pool", pool]
            model.group_pools = {row for row in model.group_pools if row[0] != group} | {(group, pool)}
        case "group remove" | "export remove":
            words = [group if verb == "group remove" else export]
            again = [[verb.split()[0], "add", *words]]
            model.forget(*words)
        case "export grant":
            mode = model.grants[export, holder] = dice.choice(["ro", "rw"])
            words = [export, *grantee, *["--rw"] * (mode == "rw")]
        case "export revoke":
            words = [export, *grantee]
            model.grants.pop((export, holder), None)
        case "pool add-node" | "pool remove-node":
            words = [pool, node]
            (model.node_pools.add if verb == "pool add-node" else model.node_pools.discard)((node, pool))
        case "node assign" | "node release":
            owners = dice.sample(sorted(model.here()), dice.choice([1, 1, 2])) if verb == "node assign" else []
            words = [node, *owners, "--yes"]
            model.owners = {row for row in model.owners if row[0] != node} | {(node, owner) for owner in owners}
        case "node quarantine" | "node resume":
            words = [node]
            (model.quarantined.add if verb == "node quarantine" else model.quarantined.discard)(node)
    model.owners = {row for row in model.owners if row[1] in model.here()}
    return verb, [[*verb.split(), *words], *again]


def mixed(model):
    return {(node, export) for node in NODES for export in EXPORTS if len(model.modes_on(node, export)) > 1}


def run_all(lab, commands):
    """One shell for all, since entering the lab costs more than a command. Gives (status, JSON, errors)."""
    def line(command):
        argv = lab.sparklab_argv(*command, "--json", env={"ASAN_OPTIONS": "detect_leaks=0"})
        return f"{shlex.join(map(str, argv))} </dev/null; printf '\\0%s\\0' $?; printf '\\0' >&2\n"

    result = judge(lab.ctl.run(["bash"], input="".join(map(line, commands))), 0)
    parts = result.stdout.split("\0")
    answers = [(int(status), text and json.loads(text), errors)
               for text, status, errors in zip(parts[::2], parts[1::2], result.stderr.split("\0"))]
    assert len(answers) == len(commands)
    return answers


def play(lab, model, dice):
    """Runs a batch of changes without applying them, and asks `why` in between."""
    steps = []
    for _ in range(BATCH):
        wanted = copy.deepcopy(model)
        verb, commands = change(wanted, dice, lab)
        refused = verb not in NEVER_REFUSED and mixed(wanted) - mixed(model)
        model = model if refused else wanted
        steps += [([*command, "--no-apply"], 4 if refused else 0, None) for command in commands]
        if dice.random() < 0.5:
            user, node, export = map(dice.choice, [sorted(model.users), NODES, EXPORTS])
            mode = model.reach(user, node, export)
            steps.append((["why", user, "--node", node, "--export", export], 0 if mode else 3, {
                "mode": mode,
                "nodes": [name for name in NODES if user in model.people_on(name)],
                "exports": {name: model.granted(user, name) for name in EXPORTS if model.granted(user, name)},
            }))
    for (command, status, why), (got, answer, errors) in zip(steps, run_all(lab, [step[0] for step in steps])):
        print(*command)
        assert got == status, f"{command}: {errors}{answer}"
        if why:
            exports = {row["name"]: row["mode"] for row in answer["exports"]}
            assert {"mode": answer["mode"], "nodes": answer["nodes"], "exports": exports} == why
    return model


def compare_hosts(lab, model):
    server = View.read(path_on(lab, lab.server, "/"))
    assert server.rules() == {(label, node.storage_address, mode, squashed) for node in lab.nodes
                              for label, mode, squashed in model.rules(node.name, EXPORTS)}
    assert server.open_homes() == model.active()
    for export in EXPORTS:
        modes = {user: model.granted(user, export) for user in USERS}
        assert server.members(f"lab-{export}-ro") == {user for user in USERS if modes[user]}
        assert server.members(f"lab-{export}-rw") == {user for user in USERS if modes[user] == "rw"}
    for node in NODES:
        assert View.read(path_on(lab, node, "/")).members("lab-users") == model.people_on(node)


def test_why_the_hosts_and_the_audit_agree_with_the_model(make_lab):
    lab = set_up(make_lab(nodes=len(NODES)), pools=POOLS)
    lab.key = lab.new_key("anyone")
    for name in GROUPS + EXPORTS:
        lab.sparklab("group" if name in GROUPS else "export", "add", name, "--no-apply")
    model, dice, history = Model(node_pools=set(zip(NODES, POOLS))), seeded("model"), []

    for _ in range(-(-size("SPARKLAB_COMMANDS", 120) // BATCH)):
        model = play(lab, model, dice)
        with Watch(lab):
            lab.sparklab("apply")
        compare_hosts(lab, model)
        history.append((moment(), model))

    questions = [(time, then, export) for time, then in history for export in EXPORTS]
    answers = run_all(lab, [["audit", "who", "--export", export, "--at", time] for time, _, export in questions])
    for (time, then, export), (status, rows, errors) in zip(questions, answers):
        assert status == 0, errors
        wanted = [(user, then.granted(user, export)) for user in USERS if then.granted(user, export)]
        assert sorted((row["login"], row["mode"]) for row in rows) == wanted, f"{export} at {time}"
    assert any(rows for _, rows, _ in answers)
    check_records(lab)

    # The watch can fail. Without exports, nothing that follows can be refused.
    run_all(lab, [["export", "remove", export, "--no-apply"] for export in EXPORTS])
    with pytest.raises(AssertionError, match="for a moment.*passer"), Watch(lab):
        lab.sparklab("node", "resume", NODES[0], "--no-apply")
        lab.sparklab("user", "add", "passer", "--no-apply")
        lab.sparklab("node", "assign", NODES[0], "passer")
        lab.sparklab("user", "suspend", "passer")
