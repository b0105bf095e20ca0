"""The lab's own realm against real KDCs. Nothing mounts with it here; tests/vm/test_realm.py does."""

import contextlib
import time

import pytest

from support import CHECKOUT, ROOT, add_node, add_server, enroll, local_person, wait_until
from support.first_steps import FIRST_CONTACT
from support.health import Checkup, sql

KEYS = "/var/lib/sparklab-host/keys/by-uid"
MAPPING = "/var/lib/sparklab-host/principals/passwd"
CLIENT = "KRB5_CONFIG=/etc/sparklab-realm/krb5.conf KRB5CCNAME=/run/ticket"
KDC = "KRB5_CONFIG=/etc/sparklab-realm/kdc.conf KRB5_KDC_PROFILE=/etc/sparklab-realm/kdc.conf"
SITE_KEY = (r"printf 'addent -password -p nfs/old@SITE.EXAMPLE -k 7 -e aes256-cts\nsecret\nwkt /etc/krb5.keytab'"
            " | ktutil")


def kdc_on(server):
    """No service manager runs here."""
    return server.spawn(f"{KDC} exec krb5kdc -n")


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab(nodes=2, servers=2)
    lab.server.run(SITE_KEY)
    lab.site_keytab = lab.server.run("sha256sum /etc/krb5.keytab").stdout
    lab.sparklab("init")
    lab.server.run("echo >/etc/idmapd.conf")
    lab.dns_domain = lab.server.run("nfsidmap -d").stdout.strip()

    def add(server, expect=0):
        server.run("sed -i /NFS_KRB5/,/}/d /etc/ganesha/ganesha.conf")
        return lab.sparklab("server", "add", server, "--address", server.address, "--root", ROOT,
                            f"--target={server.storage_address}/24", *FIRST_CONTACT, expect=expect)

    lab.first_try = add(lab.server, expect=3)
    lab.domain_then = lab.server.run("nfsidmap -d").stdout.strip()
    lab.sparklab("config", "set", "kerberos.domain", lab.dns_domain, "--strict")
    lab.added = add(lab.servers[1])
    for node in lab.nodes:
        add_node(lab, node)
    lab.nodes[1].write("/etc/krb5.conf.d/site", "[libdefaults]\n default_ccache_name = KCM:\n")
    lab.enrolled = enroll(lab, lab.nodes)
    return lab


@pytest.fixture(scope="module")
def ada(lab):
    return local_person(lab, "ada")


def ticket(node, keytab, server):
    """Logs in with the keytab, and asks for a ticket to the server."""
    return node.run(f"""export {CLIENT}; kinit -k -t {keytab} "$(klist -k {keytab} | awk 'END {{ print $2 }}')" &&
        kvno -S nfs "$(grep -o '{server}[.]sparklab-[^ ]*' /etc/hosts)" """, check=False)


@contextlib.contextmanager
def serving(lab, server):
    with kdc_on(server) as kdc:
        wait_until(lambda: ticket(lab.nodes[0], f"{KEYS}/0.keytab", server).ok)
        yield
        kdc.kill()


def test_kerberos_is_the_default_and_ganeshas_limits_are_told(lab, ada):
    servers = lab.sparklab("server", "list", "--json").json
    assert {(row["security"], row["realm"]) for row in servers} == {("krb5", "lab")}
    assert "runs Ganesha" in lab.added.stdout + lab.added.stderr
    assert not ada.nfs(lab.nodes[0]).can_list(ada.home)
    lab.sparklab("plan", "--check")


def test_each_kdc_alone_gives_tickets_that_both_servers_can_open(lab, ada):
    node = lab.nodes[0]
    for kdc in lab.servers:
        with serving(lab, kdc):
            for server in lab.servers:
                service = ticket(node, f"{KEYS}/{ada.uid}.keytab", server).expect(0).stdout.split(":")[0]
                server.run("base64 -d >/run/ticket", input=node.run("base64 /run/ticket").stdout)
                server.run(["kvno", "-c", "/run/ticket", "--cached-only", "-k", "/etc/krb5.keytab", service])


def test_no_ticket_outlasts_what_ganesha_is_said_to_honour(lab, ada):
    """A KDC does not ask whether the holder of a ticket-granting ticket still exists."""
    node = lab.nodes[0]
    with serving(lab, lab.server):
        end = node.run(f"export {CLIENT} LC_ALL=C; klist | awk '/krbtgt/ {{ print $3, $4 }}' | date -f - +%s")
    assert int(end.stdout) <= time.time() + 10 * 3600


def test_the_sites_own_kerberos_is_not_overridden_unsaid(lab):
    assert f"config set kerberos.domain {lab.dns_domain}" in lab.first_try.stdout
    assert lab.domain_then == lab.dns_domain
    assert (lab.enrolled.stdout + lab.enrolled.stderr).count("keyring or KCM") == 1


def test_a_keytab_is_its_users_but_out_of_their_reach(lab):
    node, uid = lab.nodes[0], 2**32 - 1000
    keytab = f"{KEYS}/{uid}.keytab"
    lab.sparklab("user", "add", "max", "--uid", uid)
    assert f"max+{uid}+" in node.run(["klist", "-k", keytab]).stdout
    node.run(f"chown 0 {keytab} && chmod 755 {KEYS}/..")
    lab.sparklab("apply", node)
    assert node.run(["stat", "-c", "%u %a", keytab]).lines == [f"{uid} 600"]
    assert not node.run(f"setpriv --reuid {uid} cat {keytab}", check=False).ok


@pytest.mark.parametrize("stale", [0, 1])
def test_a_pending_servers_kdc_holds_up_no_new_keys(lab, stale):
    node, behind, current = lab.nodes[0], lab.servers[stale], lab.servers[1 - stale]
    behind.stop("sshd")
    lab.sparklab("user", "add", f"new{stale}", "--uid", 70000 + stale, expect=(0, 3))
    behind.start("sshd")
    keytab = f"{KEYS}/{70000 + stale}.keytab"
    with serving(lab, behind):
        assert "not found in Kerberos database" in ticket(node, keytab, current).stderr
        with kdc_on(current):
            wait_until(lambda: ticket(node, keytab, current).ok)
    lab.sparklab("apply")


@pytest.mark.parametrize("loss, cure", [
    ("node quarantine spark02", "node resume spark02"),
    ("node assign spark02 ada --yes", "node release spark02 --yes"),
    ("keytab rotate spark02 --drop-old", "apply"),
    ("node enroll spark02 --reinstalled " + " ".join(FIRST_CONTACT), "apply"),
])
def test_keys_that_a_node_has_held_stay_void(lab, ada, loss, cure):
    node, keytab = lab.nodes[1], f"{KEYS}/{ada.uid}.keytab"
    node.run(["cp", keytab, "/root/old"])
    principal = node.run("klist -k /root/old").lines[-1].split()[1].split("@")[0]
    assert f"{principal}:*:{ada.uid}:" in lab.server.read(MAPPING)
    for command in loss, cure:
        lab.sparklab(*command.split())
        assert not any(principal in server.read(MAPPING) for server in lab.servers)
    with serving(lab, lab.server):
        assert "not found in Kerberos database" in ticket(node, "/root/old", lab.server).stderr
        ticket(node, keytab, lab.server).expect(0)


def test_a_node_that_does_not_answer_keeps_keys_that_work(lab, ada):
    first, second = lab.nodes
    keytab = f"{KEYS}/{ada.uid}.keytab"
    first.run(["cp", keytab, "/root/old"])
    second.stop("sshd")
    try:
        assert "spark02 did not get new keys" in lab.sparklab("keytab", "rotate", expect=(1, 3)).stderr
    finally:
        second.start("sshd")
    with serving(lab, lab.server):
        assert "Password incorrect" in ticket(first, "/root/old", lab.server).stderr
        assert all(ticket(node, keytab, lab.server).ok for node in lab.nodes)


def test_a_lost_realm_comes_back_from_a_backup(lab, ada):
    lab.sparklab("apply")
    lab.sparklab("db", "backup", "realm.zip")
    lab.ctl.run("rm -r /var/lib/sparklab")
    lab.server.run("cd /var/lib/sparklab-host && rm -r kdc principals")
    lab.sparklab("db", "restore", "realm.zip", "--yes", expect=(0, 3))
    lab.sparklab("apply", "--force", lab.server)
    with serving(lab, lab.server):
        ticket(lab.nodes[1], f"{KEYS}/{ada.uid}.keytab", lab.server).expect(0)


def test_an_old_backup_brings_no_void_key_back(lab, ada):
    first, second = lab.nodes
    keytab = f"{KEYS}/{ada.uid}.keytab"
    lab.sparklab("db", "backup", "old.zip")
    for node in lab.nodes:
        node.run(["cp", keytab, "/root/old"])
    lab.sparklab("keytab", "rotate", f"{second},{lab.server}", "--drop-old")
    servers_keys = lab.server.run("klist -kK").stdout
    lab.sparklab("db", "restore", "old.zip", "--yes", expect=(0, 3))
    lab.sparklab("apply", "--force")
    with serving(lab, lab.server):
        assert "not found in Kerberos database" in ticket(second, "/root/old", lab.server).stderr
        assert ticket(second, keytab, lab.server).ok and ticket(first, "/root/old", lab.server).ok
    assert lab.server.run("klist -kK").stdout == servers_keys


def test_nor_does_it_undo_a_rotation(lab, ada):
    node, keytab = lab.nodes[0], f"{KEYS}/{ada.uid}.keytab"
    lab.sparklab("db", "backup", "older.zip")
    lab.sparklab("keytab", "rotate", node)
    rotated = node.run(["klist", "-kK", keytab]).stdout
    lab.sparklab("db", "restore", "older.zip", "--yes", expect=(0, 3))
    lab.sparklab("apply", "--force")
    assert node.run(["klist", "-kK", keytab]).stdout == rotated


def test_the_campuss_realm_is_refused_while_a_host_has_no_keys_of_it(lab):
    refusal = lab.sparklab("server", "set", lab.server, "--realm", "campus", "--yes", expect=2).stderr
    assert f"/etc/krb5.keytab on {lab.servers[1]},spark[01-02]" in refusal
    refusal = lab.sparklab("server", "add", "third", "--address", "127.0.0.9", "--root", ROOT, "--realm", "campus",
                           "--security", "krb5", "--no-apply", expect=2).stderr
    assert "all servers have one realm" in refusal
    assert {row["realm"] for row in lab.sparklab("server", "list", "--json").json} == {"lab"}


def test_sys_fails_doctor_until_it_is_chosen_and_always_shows(lab, ada):
    second, = (server for server in lab.servers if not server.exists(ada.stored_home))
    lab.sparklab("server", "set", second, "--security", "sys")
    assert Checkup(lab).status(second, "security") == "skip"
    assert "sec=sys (trusts addresses)" in lab.sparklab("status", expect=(0, 3)).stdout
    lab.sparklab("audit", "report", "--html", "review.html")
    assert "served without Kerberos" in (lab.work / "review.html").read_text()
    sql(lab, "UPDATE servers SET security_is_chosen = false")
    assert Checkup(lab).status(second, "security") == "fail"


def test_a_change_of_flavour_names_those_with_jobs_and_asks(lab, ada):
    ada.start_job(lab.nodes[0])
    home = lab.sparklab("user", "show", ada, "--json").json["server"]
    for host in *lab.nodes, lab.servers[1]:
        host.run(f"! test -e /etc/krb5.keytab || cp -a /etc/krb5.keytab /root; {SITE_KEY}")
    for change in "--security=krb5p", "--realm=campus":
        refusal = lab.sparklab("server", "set", home, change, expect=4).stderr
        assert "ada would have the open files of running jobs cut off on spark01" in refusal
    assert lab.sparklab("server", "show", home, "--json").json["security"] != "krb5p"
    for host in *lab.nodes, lab.servers[1]:
        host.run("rm /etc/krb5.keytab; ! test -e /root/krb5.keytab || mv /root/krb5.keytab /etc")


def test_all_servers_have_one_realm(lab):
    changes = lab.sparklab("server", "set", lab.server, "--realm", "campus", "--dry-run", "--json").json["changes"]
    assert {change["subject"] for change in changes} == {server.name for server in lab.servers}


def test_a_custom_server_must_be_given_a_flavour(lab):
    refusal = lab.sparklab("server", "add", "vendor", "--address", "127.0.0.9", "--root", ROOT, "--backend", "custom",
                           "--template", CHECKOUT / "examples/ganesha.template", "--exports-file", "/etc/rules",
                           "--reload-command", "true", "--no-apply", expect=2)
    assert "--security krb5" in refusal.stderr


def test_removal_leaves_the_sites_keytab_as_it_was(lab, ada):
    assert "nfs/old@SITE.EXAMPLE" in lab.server.run("klist -k").stdout
    lab.sparklab("node", "remove", "spark01", "--yes")
    assert not lab.nodes[0].exists(KEYS)
    for server in lab.servers:
        lab.sparklab("server", "remove", server, "--force", "--yes")
        assert not server.exists(MAPPING) and not server.exists("/var/lib/sparklab-host/kdc")
    assert lab.server.run("sha256sum /etc/krb5.keytab").stdout == lab.site_keytab
    for host in lab.nodes[0], *lab.servers:
        assert host.run("find /etc -name '*sparklab*' ! -name sparklab-node").lines == []
    assert not lab.servers[1].exists("/etc/krb5.keytab") and not lab.nodes[1].exists(KEYS)


def test_a_custom_server_is_reloaded_whenever_its_keys_or_principals_change(make_lab):
    lab = make_lab(nodes=1)
    server, node = lab.server, lab.nodes[0]
    files = f"cat {MAPPING} /etc/krb5.keytab"
    lab.sparklab("init")
    add_server(lab, server, "--security", "krb5", "--backend", "custom", "--exports-file", "/etc/rules",
               "--template", CHECKOUT / "examples/ganesha.template",
               "--reload-command", f"{files} >/run/loaded; :")
    add_node(lab, node)
    enroll(lab, [node])
    for command in "user add ada", f"keytab rotate {node} --drop-old", f"keytab rotate {server}":
        before = server.run("cksum /run/loaded").stdout
        lab.sparklab(*command.split(), "--strict")
        assert server.run(f"{files} | cmp - /run/loaded && cksum /run/loaded").stdout != before
