"""The lab's own realm where there is more than a new lab with one kernel server."""

import pytest

from support import CHECKOUT, ROOT, wait_until
from support.first_steps import FIRST_CONTACT, add_node, add_server, enroll
from support.people import Person, local_person
from support.realm import set_together
from vmlab.steps import as_user, mount_options, reads_note, steady_job, unmount_all

PASSWORD = "Site-secret-1"
SITE_KRB5 = """[libdefaults]
    default_realm = {realm}
    forwardable = true
    proxiable = true
    renew_lifetime = 7d
[realms]
    {realm} = {{
        kdc = {kdc}
    }}
"""
# Types a login's password and then a command at login(1), as at the machine's own screen.
CONSOLE = """
import os, pty, sys
pid, terminal = pty.fork()
if not pid:
    os.execlp("login", "login", sys.argv[1])
for prompt, answer in (b"Password:", sys.argv[2]), (b"$ ", sys.argv[3] + "; exit"):
    seen = b""
    while prompt not in seen:
        seen += os.read(terminal, 4096)
    os.write(terminal, answer.encode() + b"\\n")
os.waitpid(pid, 0)
"""
# What a site might write for a server of its own. Ganesha reads the mapping only at its start.
LOAD_REALM = r"""
test -e /etc/krb5.keytab || exit 0
set -- $(klist -k | tail -n 1 | tr /@ '  ')
cat >/etc/ganesha/ganesha.conf <<END
NFS_CORE_PARAM { Protocols = 4; }
NFSv4 { Graceless = true; }
NFS_KRB5 { PrincipalName = "nfs@$3"; KeytabPath = /etc/krb5.keytab; Active_krb5 = true; }
%include "/etc/ganesha/rules.conf"
END
{
    printf '[Translation]\nGSS-Methods = static\n[Static]\n'
    grep + /var/lib/sparklab-host/principals/passwd | while IFS=: read -r name _ uid _; do
        echo "$name@$4 = $(id -nu "$uid")"
    done
} >/etc/idmapd.conf.d/site.conf
systemctl reset-failed nfs-ganesha
systemctl restart nfs-ganesha
"""


@pytest.fixture
def lab(request, vm_lab):
    vm_lab.rebuild(**getattr(request, "param", {}))
    vm_lab.sparklab("init")
    return vm_lab


def test_an_older_lab_moves_over_and_back_and_then_gets_a_second_server(lab):
    node, second = lab.nodes
    add_server(lab, lab.server, "--security", "sys", "--transport", "tcp")
    add_node(lab, node)
    enroll(lab, [node])
    ada = local_person(lab, "ada")
    ada.ssh(node, "echo kept >note").expect(0)
    ada.start_job(node)
    refusal = lab.sparklab("server", "set", lab.server, "--security", "krb5", expect=4).stderr
    assert f"ada would have the open files of running jobs cut off on {node}" in refusal
    assert reads_note(ada, node)
    for flavour in "krb5", "sys", "krb5":
        ada.start_job(node)
        lab.sparklab("server", "set", lab.server, "--security", flavour, "--yes", "--strict")
        wait_until(lambda: reads_note(ada, node))
        assert f"sec={flavour}" in mount_options(node, ada.home) and ada.has_job(node)

    # The second is a node as well, which it was first.
    add_node(lab, second)
    enroll(lab, [second])
    second.run("mkdir /srv/lab")
    add_server(lab, second, "--transport", "tcp")
    lab.sparklab("export", "add", "far", "--server", second, "--no-apply")
    lab.sparklab("export", "grant", "far", "--user", ada, "--rw", "--strict")
    second.run(f"{as_user(ada)} flock --nonblock /lab/share/far/own touch /lab/share/far/own")
    node.run(f"pkill -u {ada.uid}")
    lab.sparklab("user", "move", ada, "--server", second, "--yes", timeout=400)
    assert second.read(f"{ada.stored_home}/note") == "kept\n" and not lab.server.exists(ada.stored_home)
    unmount_all(node)
    unmount_all(second)
    lab.server.stop()
    second.run("echo 1 >/proc/net/rpc/auth.rpcsec.context/flush")
    owner = node.run(f"{as_user(ada)} flock --nonblock /lab/share/far/own stat -c %U /lab/share/far/own")
    assert owner.lines == ["ada"]
    ada.ssh(node, "test -O note && touch moved").expect(0)
    assert second.exists(f"{ada.stored_home}/moved") and "sec=krb5" in mount_options(node, ada.home)


def test_the_sites_own_kerberos_mounts_go_on_beside_the_labs(lab):
    node, files = lab.nodes
    for host, service in (node, "host"), (files, "nfs"):
        principal = f"{service}/{host}.lab.example"
        lab.kdc.add_principal(principal)
        keytab = lab.kdc.write_keytab(principal, lab.work / f"{host}.keytab")
        host.run("umask 77 && cat >/etc/krb5.keytab", input=keytab.read_bytes())
        host.write("/etc/krb5.conf", SITE_KRB5.format(realm=lab.kdc.realm, kdc=lab.kdc.host.address))
    lab.kdc.add_principal("ada", password=PASSWORD)
    files.run("""set -e
        apt-get update && apt-get install --yes --no-install-recommends nfs-kernel-server
        useradd --uid 5000 ada && install -d -m 755 /srv/site && install -m 600 -o ada /dev/stdin /srv/site/ada <<<mine
        echo public >/srv/site/notice && echo '/srv/site *(ro,sec=krb5p,no_subtree_check)' >/etc/exports
        printf '[nfsd]\\ngrace-time=10\\nlease-time=10\\n' >/etc/nfs.conf.d/grace.conf
        systemctl restart auth-rpcgss-module rpc-svcgssd nfs-server""", timeout=300)
    node.write("/etc/auto.site", f"/site -sec=krb5p {files}.lab.example:/srv/site\n")
    node.write("/etc/auto.master.d/site.autofs", "/- /etc/auto.site\n")
    node.run("systemctl restart rpc-gssd autofs")
    wait_until(lambda: node.run("cat /site/notice", check=False).lines == ["public"], timeout=120)

    add_server(lab, lab.server, "--transport", "tcp")
    add_node(lab, node)
    assert "config set kerberos.domain lab.example" in enroll(lab, [node], "--strict", expect=3).stdout
    lab.sparklab("config", "set", "kerberos.domain", "lab.example", "--strict")
    ada, bob = local_person(lab, "ada"), local_person(lab, "bob")
    ada.ssh(node, "echo kept >note").expect(0)

    def both_work():
        assert node.run("cat /site/notice").lines == ["public"]
        assert "Permission denied" in bob.ssh(node, "touch own && cat /site/notice").stderr
        script = f"echo {PASSWORD} | kinit >/dev/null && cat /site/ada note && stat -c %U /site/ada note"
        assert ada.ssh(node, script).expect(0).lines == ["mine", "kept", "ada", "ada"]
        lab.server.run("echo 1 >/proc/net/rpc/auth.rpcsec.context/flush")
        tickets = ada.ssh(node, "touch more && klist").expect(0).stdout
        assert f"nfs/{files}" in tickets and "SPARKLAB" not in tickets

    unmount_all(node)
    both_work()
    node.append("/etc/fstab", f"{files}.lab.example:/srv/site /mnt nfs4 sec=krb5p 0 0\n")
    node.reboot()
    wait_until(lambda: mount_options(node, "/mnt"))
    both_work()
    node.run("sed -i /krb5p/d /etc/fstab")
    unmount_all(node)
    lab.sparklab("node", "remove", node, "--yes", "--strict")
    assert node.run("cat /site/notice").lines == ["public"] and not node.exists("/tmp/krb5cc_sparklab")


@pytest.mark.parametrize("lab", [{"ad": True}], indirect=True, ids=["ad"])
def test_people_of_active_directory_log_in_by_key_password_and_console(lab):
    node, ad = lab.nodes[0], lab.ad
    set_together(lab, {
        "directory.type": "ad", "directory.uri": ad.ldaps_uri, "directory.base": ad.base,
        "directory.ca_file": ad.ca_file, "directory.auth": "simple", "directory.bind_dn": ad.reader.dn,
        "directory.password_file": ad.reader.password_file, "sssd.bind_dn": f"CN=nodes,{ad.people}",
        "sssd.password_file": lab.file("nodes.password", PASSWORD),
    })
    for login in "nodes", "grace":
        ad.add_person(login, name=login, password=PASSWORD)
    add_server(lab, lab.server, "--transport", "tcp")
    add_node(lab, node)
    enroll(lab, [node])
    key = lab.new_key("grace")
    lab.sparklab("user", "add", "grace", "--ssh-key", key.public_path, "--strict")
    grace = Person(lab, "grace", lab.sparklab("user", "show", "grace", "--json").json["uid"], key)
    for name, log_in in {
        "key": lambda command: grace.ssh(node, command),
        "password": lambda command: lab.ssh("grace", node, command, password=PASSWORD),
        "console": lambda command: node.run(["python3", "-c", CONSOLE, "grace", PASSWORD, command]),
    }.items():
        unmount_all(node)
        log_in(f"stat -c '%U %G' by-{name} >by-{name}").expect(0)
        path = f"{grace.stored_home}/by-{name}"
        assert lab.server.run(f"stat -c %u {path}; cat {path}").lines == [str(grace.uid), "grace lab.domain-users"]
    assert "sec=krb5" in mount_options(node, grace.home)


def test_a_custom_server_loads_the_keys_and_principals_written_for_it(lab):
    node, server = lab.nodes[0], lab.server
    server.run("systemctl disable --now nfs-server && apt-get update && "
               "apt-get install --yes --no-install-recommends nfs-ganesha nfs-ganesha-vfs", timeout=300)
    server.write("/root/load", LOAD_REALM)
    add_server(lab, server, "--security", "krb5", "--backend", "custom", "--transport", "tcp",
               "--template", CHECKOUT / "examples/ganesha.template", "--exports-file", "/etc/ganesha/rules.conf",
               "--reload-command", "sh -e /root/load")
    add_node(lab, node)
    enroll(lab, [node])
    ada = local_person(lab, "ada")
    wait_until(lambda: ada.ssh(node, "echo kept >note && test -O note").ok)
    assert "sec=krb5" in mount_options(node, ada.home)
    assert server.run(["stat", "-c", "%u", f"{ada.stored_home}/note"]).lines == [str(ada.uid)]
    assert "Permission denied" in node.run(f"cat {ada.home}/note", check=False).stderr


def test_ganesha_knows_who_is_asking(lab):
    node = lab.nodes[0]
    lab.server.run("systemctl disable --now nfs-server")
    lab.sparklab("server", "add", lab.server, "--address", lab.server.address, "--root", ROOT, "--backend", "ganesha",
                 f"--target={lab.server.storage_address}/24", *FIRST_CONTACT)
    add_node(lab, node)
    enroll(lab, [node])
    ada, bob = local_person(lab, "ada"), local_person(lab, "bob")
    wait_until(lambda: ada.ssh(node, "echo kept >note && test -O note").ok, timeout=200)
    assert "sec=krb5" in mount_options(node, ada.home)
    assert lab.server.run(["stat", "-c", "%u", f"{ada.stored_home}/note"]).lines == [str(ada.uid)]
    for become in "", as_user(bob):
        assert "Permission denied" in node.run(f"{become} cat {ada.home}/note", check=False).stderr
    with steady_job(node, bob):
        lab.sparklab("user", "suspend", ada, "--no-apply")
        lab.sparklab("apply", lab.server)
    assert not node.run(f"{as_user(ada)} touch {ada.home}/more", check=False).ok
