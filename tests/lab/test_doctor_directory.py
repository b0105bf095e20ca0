"""doctor's checks of the directory and the KDC."""

import pytest

from support import add_node, configure, directory_person, enroll, local_person, use_directory, wait_until
from support.health import Checkup, settings
from support.realm import set_together


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab(nodes=1, servers=0, kdc=True)
    lab.sparklab("init")
    use_directory(lab)
    configure(lab, {"directory.keytab": lab.kdc.reader.keytab})
    lab.ada = directory_person(lab, "ada")
    lab.sparklab("user", "add", "ada")
    return lab


def test_a_healthy_directory_and_kdc(lab):
    checkup = Checkup(lab)
    assert checkup.named == {}
    for check in "directory", "certificate", "uids", "kdc", "keytab":
        assert checkup.status("controller", check) == "ok", check


@pytest.mark.parametrize("service, check, skipped", [("slapd", "directory", "certificate"),
                                                     ("kdc", "kdc", "keytab")])
def test_a_service_that_is_down(lab, service, check, skipped):
    lab.directory.host.stop(service)
    try:
        checkup = Checkup(lab)
    finally:
        lab.directory.host.start(service)
    assert checkup.named == {f"controller {check}": "fail"}
    assert checkup.status("controller", skipped) == "skip"


def test_a_kdc_whose_clock_is_wrong(lab):
    host, tool, kdc = lab.directory.host, "/usr/local/lib/lab/directory", ["/var/lib/lab-directory", "kdc"]
    host.stop("kdc")
    try:
        # Kerberos itself lets this much pass.
        with host.spawn(["faketime", "-f", "+120", tool, "run", *kdc]):
            wait_until(lambda: host.run([tool, "probe", *kdc], check=False).ok)
            checkup = Checkup(lab)
    finally:
        host.start("kdc")
    assert checkup.named == {"controller kdc": "fail"}
    assert "ahead of this machine's" in checkup.detail("controller", "kdc")


def test_a_certificate_that_expires_within_the_notice(lab):
    with settings(lab, {"doctor.expiry_days": "400"}):
        assert Checkup(lab).named == {"controller certificate": "warn"}


def test_a_key_that_expires_soon_and_one_that_is_stale(lab):
    lab.kdc.add_principal("brief")
    keytab = lab.kdc.write_keytab("brief", lab.work / "brief.keytab")
    admin = {"kerberos.admin_principal": f"brief@{lab.kdc.realm}", "kerberos.admin_keytab": keytab}
    with settings(lab, admin):
        lab.kdc.kadmin("modprinc", "-pwexpire", "5 days", "brief")
        expiring = Checkup(lab)
        lab.kdc.kadmin("cpw", "-randkey", "brief")
        stale = Checkup(lab)
    assert expiring.named == {"controller keytab": "warn"}
    assert "brief" in expiring.detail("controller", "keytab")
    assert stale.named == {"controller keytab": "fail"}


def test_a_uid_that_changed_in_the_directory(lab):
    lab.directory.modify("ada", uidNumber=54321)
    try:
        checkup = Checkup(lab)
    finally:
        lab.directory.modify("ada", uidNumber=lab.ada.uid)
    assert checkup.named == {"controller uids": "fail"}
    assert "54321" in checkup.detail("controller", "uids")


def test_a_hosts_keytab_is_proved_by_logging_in(lab):
    [node] = lab.nodes
    principal = "host/spark01.lab.example"
    add_node(lab, node)
    enroll(lab, [node])
    lab.kdc.add_principal(principal)
    node.write("/etc/krb5.keytab", lab.kdc.write_keytab(principal, lab.work / "node.keytab").read_bytes())

    def keytab():
        return Checkup(lab).findings["spark01", "keytab"]

    with settings(lab, {"kerberos.realm": lab.kdc.realm}):
        assert keytab()["status"] == "ok"
        lab.kdc.kadmin("modprinc", "-pwexpire", "yesterday", principal)
        assert "expired" in keytab()["detail"]
        lab.kdc.kadmin("modprinc", "-pwexpire", "never", principal)
        lab.kdc.kadmin("cpw", "-randkey", principal)
        assert keytab()["status"] == "fail"


def test_users_who_stayed_local_are_not_held_against_the_directory(make_lab):
    lab = make_lab(nodes=0, servers=0, ldap=True)
    directory = lab.directory
    lab.sparklab("init")
    set_together(lab, {
        "directory.uri": directory.uri, "directory.ca_file": directory.ca_file,
        "directory.bind_dn": directory.reader.dn,
        "directory.password_file": directory.reader.password_file,
    })
    ada, _, _ = (local_person(lab, login) for login in ("ada", "eve", "guest"))
    directory.add_person("ada", uid=ada.uid)
    directory.add_person("eve")
    lab.sparklab("directory", "migrate", "--to", "ldap", "--except", "eve", "--yes")
    checkup = Checkup(lab)
    assert checkup.named == {}
    assert checkup.detail("controller", "uids").startswith("1 user")
