"""Nodes from the lists that a lab has already."""

import pytest
from support import CHECKOUT, run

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


GROUP_VARIABLES = """\
[all:vars]
ansible_user=everyone
ansible_port = 2200
[rack:vars]
ansible_user="racked"
[lab:vars]
ansible_user=shallow
ansible_port=2201
[lab:children]
rack
[rack]
deep
own:2202 ansible_user=olive
[lab]
middle
[other]
plain
"""


def test_accounts_and_ports_are_those_that_ansible_would_use(empty):
    inventory = empty.file("hosts.ini", GROUP_VARIABLES)
    listed = run(["ansible-inventory", "-i", inventory, "--list"], input="", env={"LC_ALL": "C.UTF-8"})
    expected = {name: (v["ansible_user"], v["ansible_port"]) for name, v in listed.json["_meta"]["hostvars"].items()}
    assert len(set(expected.values())) == 4
    for text in GROUP_VARIABLES, listed.stdout:
        empty("node", "import", "-", input=text)
        shown = {name: empty.json("node", "show", name) for name in expected}
        assert {name: (node["ssh_user"], node["ssh_port"]) for name, node in shown.items()} == expected
        assert sorted(shown["deep"]["pools"]) == ["lab", "rack"]
        empty("node", "remove", "@all")


def test_host_lists_take_pools_apart(small):
    def named(hosts):
        small("pool", "add-node", "named", hosts)
        found = [name for name, node in nodes(small).items() if "named" in node[2]]
        small("pool", "remove-node", "named", hosts)
        return found

    small("node", "add", "spark[3-7/2]!spark5")
    assert named("@all") == ["spark1", "spark2", "spark3", "spark7"]
    assert named("@all!@teaching!SPARK3") == ["spark7"]
    assert named("spark[1-7/2]!spark5&@default") == ["spark3", "spark7"]
    for hosts in "@all!spark03", "@all!spark[03,7]":
        assert "no node 'spark03'" in small("node", "quarantine", hosts, expect=2).stderr
    assert "stray space" in small("node", "add", "gb [1-2]", expect=2).stderr
    assert "no host name" in small("node", "add", "gb1,2", expect=2).stderr
    small("pool", "add-node", "all", "spark2")
    assert named("@all") == ["spark2"]
    small("node", "remove", "@teaching!spark1")
    assert list(nodes(small)) == ["spark1", "spark3", "spark7"]


def test_a_pool_holds_no_server_but_a_name_beside_it_does(empty):
    empty("node", "add", "both", "--address", "127.0.0.2", "--no-apply")
    empty("server", "add", "both", "--address", "127.0.0.2", "--root", "/srv/lab", "--security", "sys", "--no-apply")
    counts = {hosts: len(empty("audit", "collect", hosts, "--json", expect=(0, 3)).json)
              for hosts in ("@all", "@all&both", "both", "@all,both", "both,@all")}
    assert counts == {"@all": 1, "@all&both": 1, "both": 2, "@all,both": 2, "both,@all": 2}
