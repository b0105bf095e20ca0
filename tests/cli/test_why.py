"""Who may reach what, and why."""


def allowed(records, login, *options):
    """The reasons for a yes."""
    __tracebackhide__ = True
    first, *reasons = records("why", login, *options).lines
    assert first.startswith("allowed")
    return "\n".join(reasons)


def refused(records, login, *options):
    """The reasons for a no."""
    __tracebackhide__ = True
    first, *reasons = records("why", login, *options, expect=3).lines
    assert first == "not allowed"
    return "\n".join(reasons)


def mode(records, login, *options):
    return records.json("why", login, "--export", "imagenet", *options, expect=(0, 3))["mode"]


def test_a_shared_node_is_for_the_groups_of_its_pools(shared):
    assert "group cs101 (manual) may use pool teaching" in allowed(shared, "ada", "--node", "spark1")
    assert "no group of cy may use a pool of spark1" in refused(shared, "cy", "--node", "spark1")


def test_an_export_is_for_its_grantees(shared):
    assert "cs101 (manual) is granted ro" in allowed(shared, "ada", "--export", "imagenet")
    assert "granted neither to cy" in refused(shared, "cy", "--export", "imagenet")


def test_the_overview_lists_nodes_and_exports(shared):
    answer = shared.json("why", "ada")
    assert answer["nodes"] == ["spark1", "spark2"]
    assert answer["exports"] == [{"name": "imagenet", "mode": "ro"}]


def test_a_node_given_no_pool_is_for_everyone(small):
    small("node", "add", "spark3")
    assert "everyone may use pool default" in allowed(small, "cy", "--node", "spark3")


def test_a_grant_is_no_use_on_a_node_that_refuses_the_login(small):
    small("export", "grant", "imagenet", "--user", "cy")
    assert mode(small, "cy") == "ro"
    assert mode(small, "cy", "--node", "spark1") is None


def test_the_widest_grant_counts(small):
    small("export", "grant", "imagenet", "--user", "ada", "--rw")
    assert [mode(small, login, "--node", "spark1") for login in ("ada", "bob")] == ["rw", "ro"]


def test_revoking_one_grant_warns_of_the_other(small):
    small("export", "grant", "imagenet", "--user", "ada", "--rw")
    assert "through the group cs101" in small("export", "revoke", "imagenet", "--user", "ada").stderr
    assert mode(small, "ada") == "ro"


def test_an_assigned_node_is_for_its_owner_until_it_is_released(small):
    small("node", "assign", "spark1", "cy")
    assert "spark1 is assigned to cy" in allowed(small, "cy", "--node", "spark1")
    assert "its pools do not count" in refused(small, "ada", "--node", "spark1")
    assert mode(small, "cy", "--node", "spark1") is None
    allowed(small, "ada", "--node", "spark2")

    small("node", "release", "spark1")
    allowed(small, "ada", "--node", "spark1")
    refused(small, "cy", "--node", "spark1")


def test_a_node_that_someone_had_root_on_gets_no_other_owner(small):
    small("node", "assign", "spark1", "cy", "--sudo")
    assert "with sudo" in allowed(small, "cy", "--node", "spark1")
    small("node", "release", "spark1")
    assert "cy has had root on spark1" in small("node", "assign", "spark1", "ada", expect=4).stderr


def test_a_suspended_user_reaches_nothing(small):
    small("node", "assign", "spark1", "ada")
    small("user", "suspend", "ada")
    for options in ([], ["--node", "spark1"], ["--node", "spark2"], ["--export", "imagenet"]):
        assert "ada is suspended, by an administrator" in refused(small, "ada", *options)
    small("user", "resume", "ada")
    assert mode(small, "ada", "--node", "spark1") == "ro"


def test_ganesha_is_not_given_readers_and_writers_on_one_node(small):
    small("server", "add", "store", "--address", "127.0.0.2", "--root", "/srv/lab",
          "--backend", "ganesha", "--no-apply")
    grant = ["export", "grant", "imagenet", "--user", "ada", "--rw", "--no-apply"]
    before = small.snapshot()
    assert "both readers and writers" in small(*grant, expect=4).stderr
    assert small.snapshot() == before


def test_removing_an_owner_is_not_refused_for_those_who_then_share_the_node(small):
    small("server", "add", "store", "--address", "127.0.0.2", "--root", "/srv/lab",
          "--backend", "ganesha", "--no-apply")
    small("node", "assign", "spark[1-2]", "cy", "--no-apply")
    small("export", "grant", "imagenet", "--user", "ada", "--rw", "--no-apply")
    assert "read-only there" in small("user", "remove", "cy", "--no-apply").stderr
    assert small.states()["cy"] == "removed"
