"""The lab's Kerberos realm and Active Directory do what the other tests rely on."""

import pytest

IN_CHAIN = "1.2.840.113556.1.4.1941"


@pytest.fixture(scope="module")
def lab(make_module_lab):
    return make_module_lab(nodes=0, servers=0, kdc=True, ad=True)


def with_ticket(lab, account, command):
    kinit = f"kinit -k -t {account.keytab} {account.principal}"
    return lab.ctl.run(f"export KRB5CCNAME=$(mktemp); {kinit} && {command}").stdout


def test_slapd_takes_a_ticket(lab):
    answer = with_ticket(lab, lab.kdc.reader, f"ldapwhoami -QNY GSSAPI -H {lab.directory.uri}")
    assert answer == f"dn:{lab.directory.reader.dn}\n"


def test_kadmind_takes_the_administrators_keytab(lab):
    admin, name = lab.kdc.admin, "host/spark01.lab.example@LAB.EXAMPLE"
    lab.ctl.run(f"kadmin -p {admin.principal} -k -t {admin.keytab} addprinc -randkey {name}")
    assert name in lab.kdc.principals()
    keytab = lab.kdc.write_keytab(name, lab.work / "host.keytab")
    assert name in lab.ctl.run(f"kinit -k -t {keytab} {name} && klist").stdout


def test_the_domain_takes_a_ticket_or_a_password(lab):
    ad = lab.ad
    query = ["-b", ad.base, "sAMAccountName=reader", "dn"]
    search = f"ldapsearch -QNY GSSAPI -H {ad.uri} {' '.join(query)}"
    assert ad.reader.dn in with_ticket(lab, ad.reader, search)
    assert ad.reader.dn in ad.tool("ldapsearch", *query, account=ad.reader).stdout
    assert ad.tool("ldapdelete", ad.groups, account=ad.reader, check=False).status == 50


def test_the_domain_is_found_by_dns(lab):
    answer = lab.ctl.run("dig +short SRV _ldap._tcp.ad.example").stdout
    assert answer.split()[2:] == ["389", "dc.ad.example."]


def test_domain_accounts_change(lab):
    ad = lab.ad

    def logins(filter):
        entries = ad.search(filter, "sAMAccountName", base=ad.people)
        return sorted(entry["sAMAccountName"][0] for entry in entries)

    ad.add_people(["ann", "bob", "cy"])
    ad.add_person("jose", name="Núñez, José", password="secret-password", uid=20001)
    ad.add_group("inner", ["ann", "jose"])
    outer = ad.add_group("outer", ["inner", "bob"])
    ad.add_member("inner", "outer")
    lab.ctl.run("kinit jose@AD.EXAMPLE", input="secret-password\n")
    sid = ad.sid_of("jose")
    ad.rename("jose", "pepe")
    ad.disable("ann")
    ad.expire("bob")
    ad.set_primary_group("cy", "outer")

    assert ad.sid_of("pepe") == sid and sid.startswith(ad.sid)
    assert logins(f"(memberOf:{IN_CHAIN}:={outer})") == ["ann", "bob", "pepe"]
    assert logins("(userAccountControl:1.2.840.113556.1.4.803:=2)") == ["ann"]
    assert logins("(accountExpires=126444736000000000)") == ["bob"]
    assert logins(f"(primaryGroupID={ad.sid_of('outer').split('-')[-1]})") == ["cy"]


def test_a_domain_group_takes_a_foreign_member(lab):
    domain_local = -2147483644
    dn = lab.ad.add_group("visitors", ["S-1-5-21-1-2-3-1105"], groupType=domain_local)
    assert "ForeignSecurityPrincipals" in lab.ad.search("(cn=*)", base=dn)[0]["member"][0]


def test_both_survive_a_power_cut(lab):
    lab.ad.add_person("kept")
    lab.directory.add_person("kept")
    for host in lab.ad.host, lab.directory.host:
        host.restart()
    assert len(lab.ad.search("(cn=kept)")) == len(lab.directory.search("(uid=kept)")) == 1
