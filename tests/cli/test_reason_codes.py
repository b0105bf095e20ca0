"""A script learns why a command failed from its --json output."""

import re

import pytest
from support import CHECKOUT


@pytest.mark.parametrize("command, status, code", [
    ("user show nobody-here", 2, "unknown-user"),
    ("group show nothing", 2, "unknown-group"),
    ("node show spark9", 2, "unknown-node"),
    ("export grant nothing --user ada", 2, "unknown-export"),
    ("user add ada --quota lots", 2, "bad-value"),
    ("group import cs101 missing.csv", 2, "bad-file"),
    ("config set no.such 1", 2, "bad-setting"),
    ("user show", 2, "usage"),
    ("user list --colour", 2, "usage"),
    ("usr list", 2, "usage"),
    ("user purge ada --yes", 4, "wrong-state"),
])
def test_a_failure_has_its_code_and_its_message(shared, command, status, code):
    result = shared(*command.split(), "--json", expect=status)
    assert result.json == {"error": {"code": code, "message": result.stderr.removeprefix("sparklab: ").strip()}}
    assert shared(*command.split(), expect=status).stdout == ""


def test_no_lab(sparklab):
    assert sparklab("status", "--json", expect=1).json["error"]["code"] == "no-lab"


def test_a_report_keeps_its_fields_beside_the_error(small):
    small("server", "add", "store", "--address", "127.0.0.9", "--root", "/srv/lab", "--backend", "knfsd",
          "--no-apply")
    status = small("status", "--json", expect=3).json
    assert status["error"]["code"] == "hosts-pending"
    assert [host["host"] for host in status["pending"]] == ["store"]


def test_an_answer_is_no_error(shared):
    assert "error" not in shared.json("user", "show", "ada")
    assert "error" not in shared.json("why", "cy", "--export", "imagenet", expect=3)


def test_each_documented_function_calls_a_command_that_exists(helps):
    source = (CHECKOUT / "libspark/command/functions.c").read_text()
    called = set(re.findall(r'\((?:spark_\w+|lab), "([a-z -]+)"', source))
    assert len(called) > 80 and called <= set(helps)
