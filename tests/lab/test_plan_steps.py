"""A plan shows the very steps that an apply then takes."""

from support import add_export, set_up
from support.terms import write_term


def steps(answer):
    return {host["host"]: host["steps"] for host in answer.json["hosts"]}


def test_a_plan_and_the_apply_after_it_have_the_same_steps(make_lab):
    lab = set_up(make_lab(nodes=1))
    lab.sparklab("user", "add", "ada", "bob", "eve", "--no-apply")
    add_export(lab, "scans", "--user", "ada")
    for commands in [
        [["term", "onboard", write_term(lab, {"cs1": {"roster": ["s1", "s2"], "datasets": "scans"}})]],
        [["export", "revoke", "scans", "--user", "ada"], ["export", "grant", "scans", "--user", "bob"],
         ["user", "suspend", "eve"], ["user", "set", "bob", "--login", "robert"]],
    ]:
        for command in commands:
            lab.sparklab(*command, "--no-apply")
        planned = steps(lab.sparklab("plan", "--json"))
        assert all(any("/var/lib/extrausers/group" in step for step in listed) for listed in planned.values())
        assert f"step: {planned['nfs1'][-1]}\n" in lab.sparklab("plan", "--verbose").stdout
        assert steps(lab.sparklab("apply", "--json")) == planned
        assert steps(lab.sparklab("plan", "--json"))["spark01"] == []
