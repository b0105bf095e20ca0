"""A whole term: 600 students in six courses, from the first roster to an archived home."""

import json

from support import ROOT, Person, add_export, members, results, set_up, states
from support.homes import fill_home, fingerprint
from support.terms import write_term

STUDENTS = [f"s{number:03}" for number in range(600)]


def courses_of(rosters):
    return {
        f"cs{index}": {"roster": roster, "staff": f"ta{index}", "pools": "teaching", "quota": "50G"}
        for index, roster in enumerate(rosters)
    }


def test_a_term_from_onboarding_to_the_archive(make_lab):
    lab = set_up(make_lab(nodes=2), pools=["teaching", "teaching"])
    imagenet = add_export(lab, "imagenet", "--group", "everyone")
    lab.sparklab("export", "revoke", "imagenet", "--group", "everyone", "--no-apply")
    inbox = lab.file("inbox", "")
    lab.sparklab("config", "set", "notify.command", f"cat >>{inbox}")
    # Each course has 150 students, and shares 50 with the next.
    rosters = [(STUDENTS * 2)[start:start + 150] for start in range(0, 600, 100)]

    def onboard():
        courses = courses_of(rosters)
        courses["cs0"]["datasets"] = "imagenet"
        return lab.sparklab("term", "onboard", write_term(lab, courses, grace="0d"), "--json", timeout=600)

    def person(login):
        key = lab.new_key(login)
        lab.sparklab("user", "set", login, "--ssh-key", key.public_path)
        return Person(lab, login, lab.sparklab("user", "show", login, "--json").json["uid"], key)

    def welcomed():
        return sorted(json.loads(line)["login"] for line in inbox.read_text().splitlines())

    assert results(onboard()) == {"nfs1": "changed", "spark01": "changed", "spark02": "changed"}
    everyone = STUDENTS + [f"ta{index}" for index in range(6)]
    assert lab.server.run(["ls", f"{ROOT}/home"]).lines == everyone
    assert welcomed() == [], "nobody has a key yet"
    assert len(lab.server.run(f"ls -d {ROOT}/terms/fall/*/hand-in/*").lines) == 900
    in_two, in_one = person("s100"), person("s050")
    assert in_two.can_log_in("spark01") and in_two.nfs("spark01").read(f"{imagenet}/data") == "imagenet"
    in_one.nfs("spark02").write(f"{in_one.home}/notes", "week 1")
    before = lab.sparklab("user", "show", in_one, "--json").json

    rosters[0] = [login for login in rosters[0] if login not in ("s050", "s100")] + ["s300", "late"]
    changed = {change["subject"] for change in onboard().json["changes"]}
    assert changed == {"s050", "s100", "s300", "late"}
    assert not in_one.can_log_in("spark01") and in_two.can_log_in("spark01")
    client = in_two.nfs("spark01")
    assert client.can_list("/lab/share/cs1") and client.can_list(in_two.home)
    assert not client.can_list("/lab/share/cs0") and not client.can_list(imagenet)

    rosters[0].append("s050")
    onboard()
    assert lab.sparklab("user", "show", in_one, "--json").json == before
    assert in_one.nfs("spark02").read(f"{in_one.home}/notes") == "week 1"
    assert welcomed() == ["s050", "s100"]
    assert onboard().json["changes"] == []

    fill_home(lab.server, in_one.stored_home, in_one.uid)
    original = fingerprint(lab.server, in_one.stored_home)
    lab.sparklab("term", "close", "fall", "--yes", timeout=600)
    assert set(states(lab).values()) == {"removed"} and members(lab, "cs0") == []
    assert not in_two.can_log_in("spark01") and not client.can_list(in_two.home)
    assert len(lab.sparklab("user", "list", "--due", "archive", "--json").json) == 607

    lab.sparklab("user", "archive", in_one)
    assert states(lab)["s050"] == "archived" and not lab.server.exists(in_one.stored_home)
    lab.sparklab("user", "restore", in_one)
    lab.sparklab("user", "add", in_one, "--node", "spark02")
    assert fingerprint(lab.server, in_one.stored_home) == original
    assert in_one.nfs("spark02").read(f"{in_one.home}/notes") == "week 1"
    lab.sparklab("plan", "--check")
