"""`directory set`, client certificates, the user filter and the names of groups, on OpenLDAP."""

import contextlib

import pytest

from support import configure, directory_person, set_up
from support.controller import Controller
from support.sssd import CONF, start_sssd, use_node_account

NODES_KEY = "/etc/sssd/sparklab-client.pem"

# As authentik describes itself: with the capability of Active Directory, and trees within trees.
AUTHENTIK_ROOT = """\
dn:
vendorName: goauthentik.io
supportedCapabilities: 1.2.840.113556.1.4.800
namingContexts: ou=people,dc=lab,dc=example
"""
AUTHENTIK_SCHEMA = [
    "( 1.3.6.1.4.1.99999.1 NAME 'ak-active' EQUALITY booleanMatch SYNTAX 1.3.6.1.4.1.1466.115.121.1.7 )",
    "( 1.3.6.1.4.1.99999.2 NAME 'supportedCapabilities' SYNTAX 1.3.6.1.4.1.1466.115.121.1.38 )",
]


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = set_up(make_module_lab(nodes=1, ldap=True))
    ctl = Controller(lab)
    lab.said_while_empty = [connect(ctl), ctl.test(), connect(ctl, "--base", lab.directory.groups, expect=3)]
    lab.directory.add_person("ada", employeeType="student")
    return lab


@pytest.fixture
def ctl(lab):
    return Controller(lab)


def connect(ctl, *options, uri=None, expect=0):
    """Later options replace the usual ones, and None leaves one out."""
    server = ctl.lab.directory
    given = {"--ca-file": server.ca_file, "--bind-dn": server.reader.dn,
             "--password-file": server.reader.password_file, **dict(zip(options[::2], options[1::2]))}
    words = [word for pair in given.items() if pair[1] is not None for word in pair]
    result = ctl("directory", "set", uri or server.uri, *words, expect=expect)
    return result.stdout + result.stderr


def settings(ctl):
    return {row["key"].removeprefix("directory."): row["value"] for row in ctl("config", "list", "--json").json}


def config(ctl):
    return (ctl.folder / "sparklab.conf").read_text()


def new_certificate(lab, name):
    path = lab.work / name
    lab.ctl.run(f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 9"
                f" -subj /CN={name} -keyout {path}.key -out {path}.pem")
    return f"{path}.pem", f"{path}.key"


@contextlib.contextmanager
def demanding(lab, *certificates):
    """Has the server hang up on whoever shows none of these."""
    server = lab.directory
    trusted = lab.file("trusted.pem", "".join(map(lab.ctl.read, [server.ca_file, *certificates])))
    server.change("cn=config", "replace", olcTLSCACertificateFile=str(trusted), olcTLSVerifyClient="demand")
    try:
        yield
    finally:
        bind = ["-x", "-H", server.uri, "-D", server.manager.dn, "-y", server.manager.password_file]
        server.host.run(["ldapmodify", *bind],
                        input="dn: cn=config\nreplace: olcTLSVerifyClient\nolcTLSVerifyClient: never\n")


def test_a_directory_that_is_still_empty_is_taken_with_a_warning(lab):
    assert ["no people or groups yet" in text for text in lab.said_while_empty] == [True, True, False]


def test_one_command_finds_type_and_base_and_people_can_be_added(lab, ctl):
    before = config(ctl)
    server = lab.directory
    ctl("directory", "set", server.uri, "--ca-file", server.ca_file, "--bind-dn", server.reader.dn,
        "--password-file", server.reader.password_file, "--dry-run")
    assert config(ctl) == before
    assert "OpenLDAP" in connect(ctl)
    assert [settings(ctl)[key] for key in ("type", "base")] == ["ldap", server.base]
    ctl("user", "add", "ada")

    assert "without TLS" in connect(ctl, "--base", server.people, "--tls", "off")
    ctl("directory", "set", server.ldaps_uri)
    assert [settings(ctl)[key] for key in ("uri", "base", "tls")] == [server.ldaps_uri, server.people, "required"]
    assert server.reader.dn in ctl.test()


def test_what_does_not_work_is_not_saved_and_the_option_is_named(lab, ctl):
    before = config(ctl)
    server = lab.directory
    server.add(f"ou=book,{server.base}", objectClass="organizationalUnit", ou="book")
    server.add(f"uid=card,ou=book,{server.base}", objectClass="inetOrgPerson", uid="card", cn="c", sn="c")
    for options, status, named in [
        (("--ca-file", None), 1, "set --ca-file"),
        (("--password-file", lab.file("wrong", "hunter2")), 1, "wrong password"),
        (("--password-file", None), 2, "needs --password-file"),
        (("--password-file", "/dev/stdin"), 2, "a file that stays"),
        (("--bind-dn", None, "--password-file", None), 1, "--bind-dn"),
        (("--base", f"ou=typo,{server.base}"), 3, "no people"),
        (("--base", f"ou=book,{server.base}"), 3, "no numeric uid"),
        (("--user-filter", "(a=b))(c=d"), 2, "bad filter"),
        (("--user-filter", "(employeeType=typo)"), 3, "check --user-filter"),
    ]:
        assert named in connect(ctl, *options, expect=status)
    assert "cannot connect" in connect(ctl, uri=f"{server.uri}:1", expect=1)
    assert config(ctl) == before


def test_settings_that_would_lose_most_users_need_a_yes(lab, ctl):
    lab.directory.add_person("clerk", employeeType="staff")
    lab.directory.add_person("pupil", employeeType="pupil")
    connect(ctl)
    ctl("user", "add", "ada", "clerk", "pupil")
    assert "--yes" in connect(ctl, "--user-filter", "(employeeType=staff)", expect=4)
    assert not settings(ctl)["user_filter"]


def test_whoever_does_not_match_the_filter_is_suspended_but_a_broken_filter_suspends_nobody(lab, ctl):
    server = lab.directory
    for login in "kept", "left":
        server.add_person(login, employeeType="student")
    connect(ctl, "--user-filter", "(employeeType=student)")
    ctl.follow("class", server.add_group("class", ["kept", "left"], kind="groupOfNames"))

    def states():
        return [user["state"] for user in ctl.users().values()]

    server.modify("left", employeeType="alumnus")
    ctl("sync")
    assert states() == ["active", "suspended"]
    for broken in "(employeeType=typo)", "(|(uid=ada)(noSuchAttribute=x))":
        ctl.set(user_filter=broken)
        result = ctl("sync", expect=3)
        assert "directory.user_filter" in result.stdout + result.stderr
        assert states() == ["active", "suspended"]
    ctl.set(user_filter="")
    ctl("sync")
    assert states() == ["active", "active"]


def test_a_server_that_demands_a_certificate(lab, ctl):
    cert, key = new_certificate(lab, "controller")
    other_cert, other_key = new_certificate(lab, "stranger")
    both = lab.file("both.pem", lab.ctl.read(key) + lab.ctl.read(cert))
    lab.ctl.run(f"openssl pkey -in {key} -aes128 -passout pass:secret -out {key}.locked")
    with demanding(lab, cert):
        assert "set --cert-file" in connect(ctl, expect=1)
        assert "not accept" in connect(ctl, "--cert-file", other_cert, "--key-file", other_key, expect=1)
        for wrong, named in (other_key, "not that of"), (cert, "no private key"), (f"{key}.locked", "passphrase"):
            assert named in connect(ctl, "--cert-file", cert, "--key-file", wrong, expect=2)
        connect(ctl, "--cert-file", cert, "--key-file", key, uri=lab.directory.ldaps_uri)
        # The server shows nothing to the anonymous, so the certificate has to be the account.
        assert "cn=controller" in connect(ctl, "--cert-file", both, "--bind-dn", "", "--password-file", None)
        ctl("user", "add", "ada")
        assert "client certificate expires" in ctl("doctor", expect=None).stdout


def test_nodes_get_a_certificate_of_their_own_and_never_the_controllers(lab):
    node = lab.nodes[0]
    own_cert, own_key = new_certificate(lab, "own")
    cert, key = new_certificate(lab, "nodes")
    directory_person(lab, "bob", password="bob-secret")
    lab.sparklab("user", "add", "bob")
    use_node_account(lab)
    configure(lab, {"directory.cert_file": own_cert, "directory.key_file": own_key, "sssd.cert_file": own_cert})
    result = lab.sparklab("config", "set", "sssd.key_file", own_key, "--strict", expect=3)
    assert "sparklab's own key" in result.stdout + result.stderr
    assert not node.exists(NODES_KEY)

    configure(lab, {"sssd.cert_file": cert, "sssd.key_file": key})
    assert "PRIVATE KEY" not in lab.sparklab("plan", "--verbose", expect=None).stdout
    lab.sparklab("apply")
    assert node.run(["stat", "-c", "%a %U", NODES_KEY]).lines == ["600 root"]
    with demanding(lab, own_cert, cert):
        start_sssd(node, "bob")
        assert lab.ssh("bob", node, password="bob-secret").ok
    configure(lab, {"sssd.manage": "no"})
    lab.sparklab("apply")
    assert not node.exists(NODES_KEY) and not node.exists(CONF)


def test_primary_groups_have_names_that_give_no_rights(lab):
    server = lab.directory
    server.add_group("Night Shift", gidNumber=7001)
    server.add_group("night-shift", gidNumber=7002)
    gids = {"solo": {}, "owl": {"gidNumber": 7001}, "bat": {"gidNumber": 7002}, "stray": {"gidNumber": 7003}}
    for login, attributes in gids.items():
        server.add_person(login, **attributes)
    lab.sparklab("user", "add", *gids)

    def names(host):
        return host.run(f"for login in {' '.join(gids)}; do id -gn $login; done").lines

    assert names(lab.nodes[0]) == names(lab.server) == ["lab.solo", "lab.night-shift", "lab-gid7002", "lab-gid7003"]
    server.rename("Night Shift", "owls")
    lab.sparklab("sync")
    assert names(lab.nodes[0])[1:3] == ["lab.owls", "lab.night-shift"]


def test_authentik_is_known_and_its_inactive_people_are_suspended(lab, ctl):
    """Last, since the server keeps this root entry."""
    server = lab.directory
    server.add("cn=ak,cn=schema,cn=config", objectClass="olcSchemaConfig", cn="ak", olcAttributeTypes=AUTHENTIK_SCHEMA)
    server.change("cn=config", "add", olcRootDSE=str(lab.file("root.ldif", AUTHENTIK_ROOT)))
    for other in server.search("(objectClass=inetOrgPerson)", "1.1"):
        server.remove(other["dn"][0])
    members = [server.add(f"cn={login},{server.people}", objectClass=["inetOrgPerson", "extensibleObject"], cn=login,
                          sn=login, uid=str(uid) * 16, uidNumber=uid, gidNumber=uid, **{"ak-active": active})
               for login, uid, active in [("here", 2005, "TRUE"), ("gone", 2006, "FALSE")]]
    assert "authentik" in connect(ctl)
    assert [settings(ctl)[key] for key in ("type", "base")] == ["ldap", server.base]
    ctl.follow("ak", server.add_group("ak", members, kind="groupOfNames"))
    assert {login: user["state"] for login, user in ctl.users().items()} == {"here": "active", "gone": "suspended"}
    server.change(members[1], "delete", **{"ak-active": "FALSE"})
    assert "ak-active" in ctl("sync", expect=3).stderr and ctl.users()["gone"]["state"] == "suspended"
