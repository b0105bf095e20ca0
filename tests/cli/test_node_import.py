"""Nodes from the lists that a lab has already."""

import pytest
from support import CHECKOUT

DATA = CHECKOUT / "tests/data/nodes"


def nodes(records):
    return {n["name"]: (n["address"], n["storage_address"], n["pools"], n["mac"]) for n in records.json("node", "list")}


@pytest.mark.parametrize("name, text, expected", [
    ("table", "Name;Address;Storage address;Pool;MAC\nspark1;10.0.0.1;10.1.0.1;lab;4C-BB-47-00-00-01\n",
     ("10.0.0.1", "10.1.0.1", ["lab"], "4c:bb:47:00:00:01")),
    ("Ansible inventory", "[lab]\nspark1 ansible_host=10.0.0.1\n", ("10.0.0.1", None, ["lab"], None)),
    ("dnsmasq leases", "1790000000 4c:bb:47:00:00:01 10.0.0.1 spark1 *\n",
     ("10.0.0.1", None, ["default"], "4c:bb:47:00:00:01")),
])
def test_each_format_is_told_by_its_content(empty, name, text, expected):
    assert f"1 node ({name})" in empty("node", "import", "-", input=text).stderr
    assert nodes(empty) == {"spark1": expected}


@pytest.mark.parametrize("name", ["nodes.csv", "hosts.ini", "dnsmasq.leases"])
def test_a_second_import_changes_nothing(empty, name):
    empty("node", "import", DATA / name, "--pool", "all")
    assert all("all" in node[2] for node in nodes(empty).values())
    before = empty.snapshot()
    empty("node", "import", DATA / name, "--pool", "all")
    assert empty.snapshot() == before


@pytest.mark.parametrize("row, complaint", [
    ("spark1,10.9.9.9", "nodes.csv:3"),
    ("spark9,not an address", "nodes.csv:3"),
    ("spark9,127.0.1.1", "127.0.1.1"),
])
def test_a_bad_row_is_named_and_nothing_is_imported(small, row, complaint):
    before = small.snapshot()
    table = small.file("nodes.csv", f"name,address\nspark8,10.0.0.8\n{row}\n")
    assert complaint in small("node", "import", table, expect=2).stderr
    assert small.snapshot() == before
