"""plan and apply compare the hosts with the records, and change only what differs."""

import re

import pytest

from support import add_export, journal, local_person, results, set_up, states
from support.traces import GANESHA_EXPORTS, footprint, reload_ganesha, ssh_logins

ALL_UNCHANGED = {"nfs1": "unchanged", "spark01": "unchanged", "spark02": "unchanged"}


@pytest.fixture(scope="module")
def lab(make_module_lab):
    return set_up(make_module_lab(nodes=2))


@pytest.fixture(scope="module", autouse=True)
def ada(lab):
    ada = local_person(lab, "ada")
    add_export(lab, "corpus", "--user", "ada")
    return ada


def test_a_second_apply_changes_nothing_and_reloads_nothing(lab):
    lab.sparklab("apply")
    before = footprint(lab), journal(lab)
    assert results(lab.sparklab("apply", "--json")) == ALL_UNCHANGED
    assert results(lab.sparklab("plan", "--check", "--json")) == ALL_UNCHANGED
    assert (footprint(lab), journal(lab)) == before


def test_saying_the_same_thing_twice_changes_nothing(lab, ada):
    before = footprint(lab), journal(lab)
    lab.sparklab("user", "add", ada, "--ssh-key", ada.key.public_path)
    lab.sparklab("export", "grant", "corpus", "--user", ada)
    lab.sparklab("node", "enroll", "spark01")
    assert (footprint(lab), journal(lab)) == before


def test_a_file_edited_by_hand_is_shown_and_mended(lab):
    node, path = lab.nodes[0], "/etc/sparklab-node/auto.home"
    wanted = node.read(path)
    node.append(path, "stray elsewhere:/stray\n")
    before = footprint(lab)
    checked = lab.sparklab("plan", "--check", "--json", expect=3)
    assert results(checked) == {**ALL_UNCHANGED, "spark01": "would-change"}
    shown = lab.sparklab("plan", "--diff")
    assert f"--- {path}" in shown.lines and "-stray elsewhere:/stray" in shown.lines
    assert footprint(lab) == before

    assert results(lab.sparklab("apply", "--json")) == {**ALL_UNCHANGED, "spark01": "changed"}
    assert node.read(path) == wanted
    lab.sparklab("plan", "--check")


@pytest.mark.parametrize("host, damage, look", [
    ("spark01", "sed -i /sparklab/d /etc/pam.d/sshd", "cat /etc/pam.d/sshd"),
    ("spark01", "sed -i 's/ extrausers//' /etc/nsswitch.conf", "getent passwd ada || true"),
    ("spark01", "chmod 666 /etc/sparklab-node/keys", "stat -c %a /etc/sparklab-node/keys"),
    # The guard would mend its mode at once.
    ("nfs1", "chown root:$(id -u ada) /srv/lab/home/ada", "stat -c %u /srv/lab/home/ada"),
], ids=["login rules", "name service", "mode of a file", "owner of a home"])
def test_other_drift_is_noticed_and_mended(lab, host, damage, look):
    host = lab.host(host)
    wanted = host.run(look).stdout
    assert host.run(f"{damage} && {look}").stdout != wanted
    lab.sparklab("plan", "--check", host, expect=3)
    lab.sparklab("apply", host)
    assert host.run(look).stdout == wanted


def make_ganesha_run(lab, edit):
    """Has Ganesha load an edited copy of its exports, and puts the right file back."""
    wanted = lab.server.read(GANESHA_EXPORTS)
    lab.server.write(GANESHA_EXPORTS, edit(wanted))
    reload_ganesha(lab.server)
    lab.server.write(GANESHA_EXPORTS, wanted)


def test_exports_that_the_running_server_lacks_are_noticed_and_mended(lab, ada):
    make_ganesha_run(lab, lambda text: re.sub(r"EXPORT {[^{]*/share/corpus.*?\n}\n", "", text, flags=re.S))
    assert not ada.nfs("spark01").can_read("/lab/share/corpus/data")
    assert results(lab.sparklab("plan", "--check", "--json", expect=3))["nfs1"] == "would-change"
    assert results(lab.sparklab("apply", "--json"))["nfs1"] == "changed"
    assert ada.nfs("spark01").can_read("/lab/share/corpus/data")


def test_a_client_that_only_the_running_server_has_is_noticed_and_dropped(lab, ada):
    home = ada.nfs("spark01").resolve(ada.home)
    extra = f"CLIENT {{ Clients = {lab.ctl.storage_address}; Access_Type = RW; }}\nFSAL {{"
    make_ganesha_run(lab, lambda text: text.replace("FSAL {", extra))
    assert ada.nfs("ctl").can_list(home)
    assert lab.ctl.storage_address in lab.sparklab("plan", "--check", expect=3).stdout
    lab.sparklab("apply")
    assert not ada.nfs("ctl").can_list(home)
    assert ada.nfs("spark01").can_list(home)


def test_a_dry_run_shows_the_change_and_makes_none(lab):
    before = footprint(lab), journal(lab)
    shown = lab.sparklab("user", "add", "maybe", "--dry-run", "--json")
    assert ("user.add", "maybe") in [(c["action"], c["subject"]) for c in shown.json["changes"]]
    assert results(shown) == dict.fromkeys(ALL_UNCHANGED, "would-change")
    lab.sparklab("user", "suspend", "ada", "--dry-run")
    lab.sparklab("node", "remove", "spark01", "--dry-run")
    assert (footprint(lab), journal(lab)) == before
    assert "maybe" not in states(lab)


def test_no_apply_records_and_leaves_the_hosts_for_apply(lab):
    before = [ssh_logins(host) for host in lab.servers + lab.nodes]
    later = local_person(lab, "later", "--no-apply")
    assert [ssh_logins(host) for host in lab.servers + lab.nodes] == before
    pending = lab.sparklab("status", "--json", expect=3).json["pending"]
    assert {host["host"] for host in pending} == set(ALL_UNCHANGED)
    assert not later.can_log_in("spark01")

    lab.sparklab("apply")
    lab.sparklab("status")
    assert later.can_log_in("spark01") and later.nfs("spark01").can_list(later.home)


def test_bad_input_is_named_and_reaches_neither_records_nor_hosts(lab):
    lab.server.run("ln -s /etc /srv/innocent")
    before = footprint(lab), journal(lab)
    for named, command in [
        ("../x", ["user", "add", "good", "../x"]),
        ("-rf", ["user", "add", "--", "-rf"]),
        ("root", ["user", "add", "root"]),
        ("two", ["user", "add", "two\nlines"]),
        ("12 bananas", ["user", "add", "good", "--quota", "12 bananas"]),
        ("/etc", ["export", "add", "secrets", "--path", "/etc"]),
        ("/etc", ["export", "add", "secrets", "--path", "/srv/innocent"]),
        ("spark[1-99999999]", ["node", "add", "spark[1-99999999]"]),
        (lab.nodes[0].address, ["node", "add", "twin", "--address", lab.nodes[0].address]),
    ]:
        assert named in lab.sparklab(*command, expect=2).stderr
    assert (footprint(lab), journal(lab)) == before
