"""Changes pass over people whose homes are gone, and find them again when something of theirs moves."""

import pytest
from support.terms import write_term


def recent(records):
    return [login for login, in records.sql("SELECT login FROM recent_users JOIN users USING (id) ORDER BY 1")]


def sync(records):
    records("sync", "--no-apply")
    return recent(records)


def onboard(records, end):
    records("term", "onboard", write_term(records, {"cs101": {"roster": ["ada"]}}, end=end), "--no-apply")


@pytest.fixture
def lab(empty):
    """ada's term has ended, and her home is packed. There is no server to do that on."""
    empty("user", "add", "bob")
    onboard(empty, "2020-06-01")
    empty.sql("INSERT INTO archives (user_id, phase, made_at) SELECT id, 'packed', 1 FROM users WHERE login = 'ada'")
    return empty


def test_they_count_while_their_home_may_be_there_or_a_node_has_not_heard(lab):
    assert sync(lab) == ["ada", "bob"]
    lab("node", "add", "spark1", "--address", "127.0.1.1")
    lab.sql("UPDATE hosts SET enrolled_at = 1, wanted_generation = 1, ssh_user = 'admin', host_key = 'none'")
    lab.sql("UPDATE archives SET phase = 'stored'")
    assert sync(lab) == ["ada", "bob"]
    lab.sql("UPDATE hosts SET applied_generation = wanted_generation")
    assert sync(lab) == ["bob"]
    assert lab.states() == {"ada": "archived", "bob": "active"}
    lab("audit", "verify")


@pytest.mark.parametrize("come_back", [
    lambda lab: lab("user", "add", "ada"),
    lambda lab: [lab("group", "add", "club"), lab("group", "add-member", "club", "ada")],
    lambda lab: onboard(lab, "2099-01-01"),
])
def test_a_purged_person_can_come_back(lab, come_back):
    lab.sql("UPDATE archives SET phase = 'stored'")
    assert sync(lab) == ["bob"]
    lab.sql("UPDATE archives SET phase = 'purged'")
    assert (sync(lab), lab.states()["ada"]) == (["bob"], "purged")
    come_back(lab)
    assert (lab.states()["ada"], sync(lab)) == ("active", ["ada", "bob"])
