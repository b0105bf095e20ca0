"""Reaching OpenLDAP: TLS, failover, passwords and Kerberos, and what is said when they fail."""

import pytest

from support import wait_until
from support.controller import Controller

LAB_DIRECTORY = "/usr/local/lib/lab/directory"


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab(nodes=0, servers=0, kdc=True)
    lab.directory.add_person("ada")
    lab.directory.add_group("class", ["ada"])
    lab.ctl.append("/etc/hosts", f"{lab.directory.address} alias.lab.example\n")
    return lab


@pytest.fixture
def ctl(lab):
    return Controller.for_openldap(lab)


@pytest.fixture
def kerberised(lab):
    server, keytab = lab.directory, lab.kdc.reader.keytab
    return Controller(
        lab, type="ldap", uri=server.uri, ca_file=server.ca_file, auth="gssapi", keytab=keytab
    )


def binds(lab):
    return lab.directory.log().count(f'BIND dn="{lab.directory.reader.dn}" method')


def test_it_says_what_it_finds(lab, ctl):
    report = ctl.test()
    for fact in "StartTLS", "OpenLDAP", lab.directory.reader.dn:
        assert fact in report
    ctl.set(uri=lab.directory.ldaps_uri)
    assert "StartTLS" not in ctl.test()


@pytest.mark.parametrize("scheme", ["ldap", "ldaps"])
def test_an_untrusted_server_gets_no_password_whatever_the_environment_says(lab, ctl, scheme):
    ctl.set(uri=f"{scheme}://{lab.directory.fqdn}", ca_file="")
    before = binds(lab)
    lax = {"LDAPTLS_REQCERT": "never", "LDAPTLS_CACERT": lab.directory.ca_file}
    report = ctl.test(expect=1, env=lax)
    assert "not trusted" in report and "directory.ca_file" in report
    assert binds(lab) == before


def test_a_certificate_for_another_name_is_refused(ctl):
    ctl.set(uri="ldap://alias.lab.example")
    report = ctl.test(expect=1, env={"LDAPTLS_REQCERT": "never", "LDAPTLS_REQSAN": "never"})
    assert "is for the name 'ldap.lab.example', not alias.lab.example" in report


def test_every_server_that_is_down_is_named(lab, ctl):
    uris = [f"{lab.directory.uri}:{port}" for port in (1, 2)]
    ctl.set(uri=" ".join(uris))
    report = ctl.test(expect=1)
    assert all(f"{uri}: cannot connect" in report for uri in uris)


def test_servers_that_are_down_or_silent_are_passed_over(lab, ctl):
    with ctl.faulty_link(lab.directory.address, "silence") as silent:
        ctl.set(uri=f"ldaps://{silent}", timeout=1)
        assert "handshake got no answer in 1 s" in ctl.test(expect=1)
        ctl.set(uri=f"{lab.directory.uri}:1 ldap://{silent} {lab.directory.uri}", timeout=3)
        ctl.follow("class", lab.directory.dn("class"))
    assert ctl.members("class") == ["ada"]


@pytest.mark.parametrize("text", ["{}\n", "{}\r\n", "\ufeff{}"])
def test_a_password_file_is_read_as_editors_save_it(lab, ctl, text):
    ctl.set(password_file=lab.file("password", text.format("reader-password")))
    assert lab.directory.reader.dn in ctl.test()


def test_a_wrong_password_is_tried_once_and_never_shown(lab, ctl):
    ctl.set(password_file=lab.file("password", "hunter2"), uri=f"{lab.directory.uri} " * 2)
    before = binds(lab)
    report = ctl.test(expect=1)
    assert "wrong password" in report and "hunter2" not in report
    assert binds(lab) == before + 1


def test_an_empty_password_is_refused(lab, ctl):
    ctl.set(password_file=lab.file("password", "\n"))
    assert "is empty" in ctl.test(expect=2)


@pytest.mark.parametrize(
    "settings, named",
    [
        ({"uri": ""}, "directory.uri"),
        ({"password_file": ""}, "directory.password_file"),
        ({"base": "lab.example"}, "directory.base"),
        ({"id_mapping": "sid"}, "directory.id_mapping"),
        ({"type": "ad"}, "directory.type"),
    ],
)
def test_a_missing_or_contradictory_setting_is_named(ctl, settings, named):
    ctl.set(**settings)
    assert named in ctl.test(expect=2)


def test_a_keytab_binds_inside_tls_or_sealed_and_leaves_no_ticket(lab, kerberised):
    env = {"KRB5CCNAME": kerberised.folder / "cache"}
    assert lab.directory.reader.dn in kerberised.test(env=env)
    kerberised.set(tls="off")
    assert "GSSAPI signing and sealing" in kerberised.test(env=env)
    assert not env["KRB5CCNAME"].exists()


def test_without_a_keytab_the_callers_ticket_binds(lab, kerberised):
    cache, reader = kerberised.folder / "cache", lab.kdc.reader
    kerberised.set(keytab="")
    assert "run kinit" in kerberised.test(expect=1, env={"KRB5CCNAME": cache})
    lab.ctl.run(["kinit", "-c", cache, "-k", "-t", reader.keytab, reader.principal])
    assert lab.directory.reader.dn in kerberised.test(env={"KRB5CCNAME": cache})


def test_a_stale_keytab_and_an_unknown_principal_are_told_apart(lab, kerberised):
    lab.kdc.add_principal("brief")
    kerberised.set(keytab=lab.kdc.write_keytab("brief", kerberised.folder / "keytab"))
    lab.kdc.kadmin("cpw", "-randkey", "brief")
    assert "the keytab is stale" in kerberised.test(expect=1)
    lab.kdc.kadmin("delprinc", "-force", "brief")
    assert "does not know this principal" in kerberised.test(expect=1)


def test_a_server_without_a_principal_is_named(kerberised):
    kerberised.set(uri="ldap://alias.lab.example", tls="off")
    assert "no ticket for ldap/alias.lab.example" in kerberised.test(expect=1)


def test_a_kdc_that_is_down_or_has_a_wrong_clock_is_named(make_lab):
    lab = make_lab(nodes=0, servers=0, kdc=True)
    server, keytab = lab.directory, lab.kdc.reader.keytab
    ctl = Controller(lab, type="ldap", uri=server.uri, tls="off", auth="gssapi", keytab=keytab)
    server.host.stop("kdc")
    assert "no KDC of the realm answers" in ctl.test(expect=1)

    kdc = "/var/lib/lab-directory", "kdc"
    with server.host.spawn(["faketime", "-f", "+2h", LAB_DIRECTORY, "run", *kdc]):
        wait_until(lambda: server.host.run([LAB_DIRECTORY, "probe", *kdc], check=False).ok)
        assert "clocks" in ctl.test(expect=1)


def test_a_bind_inside_tls_is_tied_to_the_channel(make_lab):
    lab = make_lab(nodes=0, servers=0, kdc=True)
    server = lab.directory
    server.add_person("ada")
    ctl = Controller.for_openldap(lab, auth="gssapi", keytab=lab.kdc.reader.keytab)

    # The other kind of binding, which must not match, exists only up to TLS 1.2.
    server.change("cn=config", "replace", olcTLSCipherSuite="NORMAL:-VERS-TLS1.3")

    def bind_by(method, expect):
        server.change("cn=config", "replace", olcSaslCBinding=method)
        server.host.restart("slapd")
        return ctl.test(expect=expect)

    assert server.reader.dn in bind_by("tls-endpoint", expect=0)
    assert "cannot bind" in bind_by("tls-unique", expect=1)


def test_old_tls_and_an_expired_certificate_are_refused(make_lab):
    lab = make_lab(nodes=0, servers=0, ldap=True)
    server, ctl = lab.directory, Controller.for_openldap(lab)
    folder = "/var/lib/lab-directory"

    server.change("cn=config", "replace", olcTLSCipherSuite="NORMAL:-VERS-ALL:+VERS-TLS1.1")
    assert "older than 1.2" in ctl.test(expect=1)

    sign = f"openssl req -x509 -days 1 -key server.key -out server.pem -subj /CN={server.fqdn}"
    server.host.run(f"cd {folder} && faketime -f -9d {sign} && cp server.pem ca.pem")
    server.host.restart("slapd")
    assert "certificate has expired" in ctl.test(expect=1)
