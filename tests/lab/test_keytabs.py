"""Hosts get their keytabs from an MIT realm."""

import pytest

from support import add_node, enroll, journal, results, set_up
from support.realm import KEYTAB, key_versions, keytab_works, use_realm
from support.sssd import start_sssd
from support.traces import passes_quick_check

NODE = "host/spark01.lab.example"


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab(nodes=2, kdc=True)
    spare = lab.nodes.pop()
    # Only sparklab's settings can tell these machines where the KDC is.
    for host in lab.ctl, lab.server, *lab.nodes:
        host.write("/etc/krb5.conf", "[libdefaults]\ndefault_realm = OTHER.EXAMPLE\ndns_lookup_kdc = false\n")
    set_up(lab)
    lab.spare = spare
    use_realm(lab, "--strict")
    return lab


@pytest.fixture
def node(lab):
    return lab.nodes[0]


def give_site_keytab(lab, host, principal):
    lab.kdc.add_principal(principal)
    host.write("/root/site.keytab", lab.kdc.write_keytab(principal, lab.work / f"{host}.keytab").read_bytes())
    return "/root/site.keytab"


def keytab_states(lab):
    return {row["host"]: row["state"] for row in lab.sparklab("keytab", "list", "--json").json}


def test_every_host_gets_keys_of_its_own_once(lab, node):
    assert keytab_works(node, NODE) and keytab_works(lab.server, "nfs/nfs1.lab.example")
    assert not key_versions(node, "nfs/nfs1") and not key_versions(node, "sparklab")
    assert node.run(["stat", "-c", "%a %U", KEYTAB]).lines == ["600 root"]
    assert keytab_states(lab) == {"nfs1": "issued", "spark01": "issued"}
    before = journal(lab)
    assert set(results(lab.sparklab("apply", "--json")).values()) == {"unchanged"}
    assert passes_quick_check(lab, node) and journal(lab) == before


def test_a_quick_check_sees_that_the_realm_is_no_longer_included(lab, node):
    assert passes_quick_check(lab, node)
    node.run("sed -i /sparklab-krb5/d /etc/krb5.conf")
    assert results(lab.sparklab("apply", node, "--json")) == {node.name: "changed"}
    assert keytab_works(node, NODE)


def test_sssd_binds_with_the_keytab_and_a_password_login_gets_a_ticket(lab, node):
    lab.directory.add_person("ada")
    lab.kdc.add_principal("ada", password="kerberos-secret")
    lab.sparklab("user", "add", "ada")
    start_sssd(node, "ada")
    assert f'authcid="{NODE}' in lab.directory.log()
    assert "ada@LAB.EXAMPLE" in lab.ssh("ada", node, "klist", password="kerberos-secret").stdout
    assert not lab.ssh("ada", node, password="wrong").ok


def ticket_logs_in(node, login):
    lab_options = "-o BatchMode=yes -o StrictHostKeyChecking=no -o GSSAPIServerIdentity=spark01.lab.example"
    node.run(["kinit", "-c", "/root/ticket", login], input="kerberos-secret\n")
    return node.run(f"KRB5CCNAME=/root/ticket ssh -K {lab_options} {login}@{node.address} true", check=False).ok


def test_a_ticket_logs_in_only_someone_whom_the_directory_vouches_for(lab, node):
    lab.directory.add_people(["kim", "lou"])
    for name in "kim", "admin":
        lab.kdc.add_principal(name, password="kerberos-secret")
    lab.sparklab("user", "add", "kim")
    start_sssd(node, "kim")
    assert ticket_logs_in(node, "kim") and not ticket_logs_in(node, "admin")
    lab.directory.delete("kim")
    start_sssd(node, "lou")
    assert not ticket_logs_in(node, "kim")


def test_a_rotation_that_changed_no_key_leaves_the_host_as_it_was(lab, node):
    node.run(f"cp {KEYTAB} /root/whole; echo damaged >{KEYTAB}")
    assert "damaged" in lab.sparklab("keytab", "rotate", node, expect=1).stderr
    node.run(["cp", "/root/whole", KEYTAB])
    assert keytab_states(lab)["spark01"] == "issued" and keytab_works(node, NODE)


def test_rotation_keeps_tickets_and_other_keys_unless_the_old_ones_are_dropped(lab, node):
    other = give_site_keytab(lab, node, "web/spark01")
    node.run(["ktutil"], input=f"rkt {other}\nwkt {KEYTAB}\n")
    node.run(f"cp {KEYTAB} /root/stolen; kinit -k -c /root/cache {NODE}; kvno -c /root/cache {NODE}")
    accepts_old_ticket = ["kvno", "-c", "/root/cache", "-k", KEYTAB, NODE]
    [version] = key_versions(node, NODE)

    assert lab.sparklab("keytab", "rotate", "--before", "-90d", "--json").json["changes"] == []
    lab.sparklab("keytab", "rotate", "--dry-run")
    assert key_versions(node, NODE) == [version]
    lab.sparklab("keytab", "rotate")
    assert key_versions(node, NODE) == [version, version + 1]
    assert keytab_works(node, NODE) and not keytab_works(node, NODE, "/root/stolen")
    assert node.run(accepts_old_ticket, check=False).ok

    lab.sparklab("keytab", "rotate", node, "--drop-old")
    assert not node.run(accepts_old_ticket, check=False).ok
    assert keytab_works(node, NODE) and keytab_works(node, "web/spark01")


def test_a_host_that_is_down_keeps_keys_that_work(lab, node):
    node.stop("sshd")
    try:
        assert "spark01 did not get new keys" in lab.sparklab("keytab", "rotate", expect=1).stderr
    finally:
        node.start("sshd")
    assert keytab_works(node, NODE)


def test_keys_that_could_not_be_delivered_are_made_again(lab, node):
    obstacle = "/etc/.krb5.keytab.sparklab-new"
    node.run(["mkdir", obstacle])
    lab.sparklab("keytab", "rotate", node, expect=1)
    assert keytab_states(lab)["spark01"] == "owed" and not keytab_works(node, NODE)
    node.run(["rmdir", obstacle])
    lab.sparklab("apply")
    assert keytab_states(lab)["spark01"] == "issued" and keytab_works(node, NODE)


def test_a_lost_keytab_waits_for_kadmind_and_other_changes_do_not(lab, node):
    node.run(["rm", KEYTAB])
    lab.sparklab("plan", "--check", expect=3)
    lab.kdc.host.stop("kadmind")
    try:
        assert "check that kadmind runs" in lab.sparklab("apply", expect=3).stderr
        lab.sparklab("export", "add", "meanwhile")
    finally:
        lab.kdc.host.start("kadmind")
    lab.sparklab("apply")
    assert keytab_works(node, NODE)


def test_another_machines_principal_is_only_taken_over_when_asked(lab):
    principal = "host/spark02.lab.example"
    theirs = give_site_keytab(lab, lab.spare, principal)
    add_node(lab, lab.spare)
    assert "--take-over" in enroll(lab, [lab.spare], "--strict", expect=3).stderr
    assert keytab_works(lab.spare, principal, theirs)

    lab.sparklab("keytab", "rotate", lab.spare, "--take-over")
    lab.sparklab("apply")
    assert keytab_works(lab.spare, principal)
    lab.sparklab("node", "remove", lab.spare, "--yes")
    assert f"{principal}@LAB.EXAMPLE" in lab.kdc.principals()


def test_a_removed_node_leaves_the_realm(lab, node):
    lab.sparklab("node", "remove", node, "--yes")
    assert not [name for name in lab.kdc.principals() if "spark01.lab.example" in name]
    assert not node.exists(KEYTAB)
    assert "sparklab" not in node.read("/etc/krb5.conf")
