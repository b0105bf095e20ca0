"""Hosts join Active Directory, with an account that may manage computers in one place."""

import pytest

from support import add_node, enroll
from support.realm import KEYTAB, key_versions, keytab_works, set_together
from support.sssd import start_sssd

ACCOUNT = "SPARK01$"
CREATE_AND_DELETE = "(A;;CCDC;;;{sid})(A;CIIO;GA;;;{sid})"


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab(nodes=1, servers=0, ad=True)
    ad = lab.ad
    lab.place = ad.add(f"OU=Sparks,{ad.base}", objectClass="organizationalUnit")
    ad.add_person("joiner", password="Joiner-secret-1")
    keytab = lab.work / "joiner.keytab"
    ad.samba_tool("domain", "exportkeytab", keytab, "--principal=joiner@AD.EXAMPLE")
    lab.sparklab("init")
    set_together(lab, {
        "directory.type": "ad", "directory.uri": ad.uri, "directory.auth": "gssapi",
        "directory.keytab": ad.reader.keytab, "directory.tls": "off",
        "kerberos.realm": "AD.EXAMPLE", "kerberos.kdc": ad.host.address,
        "kerberos.admin_principal": "joiner@AD.EXAMPLE", "kerberos.admin_keytab": keytab,
        "kerberos.computer_ou": lab.place,
    })
    add_node(lab, lab.nodes[0])
    return lab


@pytest.fixture(scope="module")
def refusal(lab):
    """What enrolment said before the site granted the right."""
    return enroll(lab, lab.nodes, "--strict", expect=3).stderr


@pytest.fixture(scope="module")
def node(lab, refusal):
    rights = CREATE_AND_DELETE.format(sid=lab.ad.sid_of("joiner"))
    lab.ad.samba_tool("dsacl", "set", f"--objectdn={lab.place}", f"--sddl={rights}")
    lab.sparklab("apply")
    return lab.nodes[0]


def test_a_missing_right_is_named(refusal):
    assert "cannot create CN=SPARK01,OU=Sparks" in refusal and "may manage computers" in refusal


def test_the_node_joins_and_has_keys_for_its_services(node):
    assert keytab_works(node, f"{ACCOUNT}@AD.EXAMPLE")
    assert keytab_works(node, "host/spark01.ad.example")
    node.run(f"kinit -k '{ACCOUNT}' && kvno -k {KEYTAB} nfs/spark01.ad.example")
    assert not key_versions(node, "joiner")


def test_a_domain_password_logs_in_with_the_recorded_uid(lab, node):
    lab.ad.add_person("grace", password="Grace-secret-1")
    lab.sparklab("user", "add", "grace")
    uid = lab.sparklab("user", "show", "grace", "--json").json["uid"]
    assert start_sssd(node, "grace")[2] == str(uid)
    login = lab.ssh("grace", node, "id -u; klist", password="Grace-secret-1").expect(0)
    assert str(uid) in login.lines and "grace@AD.EXAMPLE" in login.stdout

    lab.ad.disable("grace")
    assert not lab.ssh("grace", node, password="Grace-secret-1").ok


@pytest.mark.parametrize("options", [[], ["--drop-old"]])
def test_rotation_changes_the_machines_password(lab, node, options):
    before = key_versions(node, ACCOUNT)[-1]
    node.run(["cp", KEYTAB, "/root/old"])
    lab.sparklab("keytab", "rotate", *options)
    assert key_versions(node, ACCOUNT)[-1] > before and keytab_works(node, ACCOUNT)
    assert (before in key_versions(node, ACCOUNT)) == (not options)


def test_a_removed_node_loses_its_account(lab, node):
    lab.sparklab("node", "remove", node, "--yes")
    assert not lab.ad.search("(objectClass=computer)", "dn", base=lab.place)
    assert not node.exists(KEYTAB)
