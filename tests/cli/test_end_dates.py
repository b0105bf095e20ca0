"""Access that ends by itself."""

import pytest
from support import wait_until


@pytest.mark.parametrize("zone, typed, end", [
    ("UTC", "2099-03-19", "2099-03-20T00:00:00Z"),
    ("Asia/Tokyo", "2099-03-19", "2099-03-19T15:00:00Z"),
    ("America/New_York", "2099-07-31", "2099-08-01T04:00:00Z"),
    ("Asia/Tokyo", "2099-03-19T17:00:00+02:00", "2099-03-19T15:00:00Z"),
])
def test_a_bare_date_includes_that_day_in_the_labs_zone(empty, zone, typed, end):
    empty("config", "set", "lab.timezone", zone)
    empty("user", "add", "ada", "--until", typed)
    assert empty.json("user", "show", "ada")["until"] == end


@pytest.mark.parametrize("change, question, action", [
    ("user set cy", "", "user.state"),
    ("group add-member cs101 cy", "--node spark1", "group.expire-member"),
    ("export grant imagenet --user cy", "--export imagenet", "export.expire-grant"),
    ("node assign spark1 cy", "--node spark1", "node.expire-owner"),
])
def test_access_ends_on_time_and_sync_records_it(small, change, question, action):
    def allowed():
        return small("why", "cy", *question.split(), expect=(0, 3)).ok

    small(*change.split(), "--until", "+1d")
    assert allowed()
    small("status")

    small(*change.split(), "--until", "+1s")
    wait_until(lambda: not allowed())
    assert "sparklab sync" in small("status", expect=3).stderr

    assert [change["action"] for change in small.json("sync")["changes"]] == [action]
    small("status")
    assert not allowed()


def test_an_end_date_stays_until_it_is_lifted(small):
    def end(*options):
        small("export", "grant", "imagenet", "--group", "cs101", *options)
        return small.json("export", "show", "imagenet")["grants"][0]["until"]

    assert end("--until", "2099-03-19T00:00:00Z") == end("--rw") == "2099-03-19T00:00:00Z"
    assert end("--until", "never") is None


def test_someone_past_their_date_can_be_added_again(empty):
    empty("user", "add", "ada", "--until", "+1s")
    wait_until(lambda: empty.states() == {"ada": "removed"})
    empty("user", "add", "ada")
    ada = empty.json("user", "show", "ada")
    assert (ada["state"], ada["until"]) == ("active", None)
