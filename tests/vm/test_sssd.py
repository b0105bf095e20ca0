"""SSSD under systemd, on nodes that mount their homes."""

import pytest

from support import configure, directory_person, results
from support.sssd import CONF, use_node_account
from support.traces import passes_quick_check


@pytest.fixture(scope="module")
def lab(running_lab):
    use_node_account(running_lab)
    return running_lab


@pytest.fixture(scope="module")
def grace(lab):
    person = directory_person(lab, "sssd-grace", password="grace-secret")
    lab.sparklab("user", "add", person, "--strict")
    return person


def test_a_directory_password_leads_to_a_home_over_rdma_on_every_node(lab, grace):
    first, second = lab.nodes
    script = "echo hello >note; pwd; getent -s sss passwd $USER; findmnt -n -t nfs4 -o OPTIONS $HOME"
    home, entry, options = lab.ssh(grace.login, first, script, password="grace-secret", check=True).lines
    assert home == grace.home and entry.split(":")[2] == str(grace.uid)
    assert "proto=rdma" in options
    assert lab.ssh(grace.login, second, "cat note", password="grace-secret").lines == ["hello"]
    assert not lab.ssh(grace.login, first, password="wrong").ok
    assert first.run("systemctl list-units --failed --no-legend 'sssd*'").lines == []


def test_a_quick_check_passes_a_node_with_mounts_over_rdma_until_sssd_stops(lab, grace):
    node = lab.nodes[0]
    grace.ssh(node, "true").expect(0)
    assert passes_quick_check(lab, node)
    node.run("systemctl stop sssd")
    assert "it was not running" in lab.sparklab("apply", node, "--json").stdout
    assert lab.ssh(grace.login, node, password="grace-secret").ok


def test_a_configuration_that_stops_sssd_is_taken_back(lab, grace):
    node = lab.nodes[0]
    before = node.read(CONF)
    (lab.work / "broken/identity").mkdir(parents=True)
    lab.file("broken/identity/sssd.conf", "[sssd]\ndomains = missing\n")
    lab.sparklab("config", "set", "lab.templates", lab.work / "broken", "--no-apply")
    try:
        refusal = lab.sparklab("apply", node, "--json", expect=3)
        assert results(refusal)[node.name] == "failed" and "cannot restart sssd" in refusal.stdout
        assert node.read(CONF) == before
        assert lab.ssh(grace.login, node, password="grace-secret").ok
    finally:
        configure(lab, {"lab.templates": ""})
        lab.sparklab("apply")


def test_the_next_holder_of_a_login_does_not_land_in_the_mounted_home(lab):
    node = lab.nodes[0]
    first = directory_person(lab, "sssd-kim")
    lab.sparklab("user", "add", first)
    first.ssh(node, "echo mine >diary").expect(0)

    lab.directory.rename("sssd-kim", "sssd-lee")
    lab.directory.add_person("sssd-kim", password="second-secret")
    lab.sparklab("user", "add", "sssd-kim", "--strict")
    assert lab.ssh("sssd-kim", node, "touch new && ls", password="second-secret").lines == ["new"]
    assert lab.ssh("sssd-lee", node, "cat diary", key=first.key).lines == ["mine"]
