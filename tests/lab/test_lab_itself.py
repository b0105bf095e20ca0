"""The lab does what the other tests rely on."""

from pathlib import Path

import pytest

from support import run, wait_until

EXPORT = """
EXPORT {
    Export_Id = 1; Path = /srv/data; Pseudo = /data; Access_Type = None; Protocols = 4;
    SecType = sys; PrivilegedPort = true; Manage_Gids = true; Attr_Expiration_Time = 0;
    FSAL { Name = VFS; }
    CLIENT { Clients = %s; Access_Type = RW; }
}
"""


@pytest.fixture(scope="module")
def lab(make_module_lab):
    return make_module_lab(nodes=3, subnets=2, ldap=True)


@pytest.fixture(scope="module")
def data(lab):
    """A folder of uid 5000 and gid 6000, exported to the first node only."""
    server, node = lab.server, lab.nodes[0]
    server.run("useradd -u 5000 owner; useradd -u 5001 guest; groupadd -g 6000 team")
    server.run("install -d -o 5000 -g 6000 -m 750 /srv/data && echo hello >/srv/data/greeting")
    server.write("/etc/ganesha/test.conf", EXPORT % node.storage_address)
    server.append("/etc/ganesha/ganesha.conf", '%include "/etc/ganesha/test.conf"\n')
    server.run("kill -HUP $(cat /run/ganesha/ganesha.pid)")
    location = f"{server.storage_address}:/data"
    wait_until(lambda: lab.nfs(node, 5000).can_list(location))
    return location


def test_exec_passes_input_and_status(lab):
    result = lab.nodes[1].run("hostname; cat; exit 7", check=False, input="text")
    assert (result.status, result.stdout) == (7, "spark02\ntext")


def test_hosts_share_no_files_or_processes(lab):
    first, second, _ = lab.nodes
    for folder in "etc var run home root tmp srv usr/local opt lab scratch dev/shm".split():
        path = f"/{folder}/{lab.name}"
        first.write(path, "mine")
        assert first.exists(path) and not second.exists(path) and not Path(path).exists()
    with first.spawn(["sleep", "12345"]):
        wait_until(lambda: "12345" in first.run("ps -e -o args").stdout)
        assert "12345" not in second.run("ps -e -o args").stdout
    for path in "/etc/machine-id", "/etc/ssh/ssh_host_ed25519_key", "/etc/ssh/ssh_host_ecdsa_key":
        assert first.read(path) != second.read(path)


def test_orphans_are_reaped(lab):
    node = lab.nodes[0]
    pid = node.run("sleep 0.1 >/dev/null 2>&1 & echo $!").stdout.strip()
    wait_until(lambda: not node.exists(f"/proc/{pid}"))


def test_only_the_administrator_logs_in(lab):
    node = lab.nodes[0]
    assert lab.ssh("admin", node, "sudo -n id -u").stdout == "0\n"
    assert lab.ssh("admin", node, password=lab.info["admin"]["password"]).ok
    assert lab.ssh("admin", node, password="wrong").status == 255
    assert lab.ssh("admin", node, key=lab.new_key("stranger")).status == 255
    assert lab.ssh("root", node).status == 255


def test_sshd_reloads_on_sighup(lab):
    node = lab.nodes[1]
    node.write("/etc/ssh/sshd_config.d/test.conf", "SetEnv RELOADED=yes\n")
    node.run("kill -HUP $(cat /run/sshd.pid)")
    wait_until(lambda: lab.ssh("admin", node, "echo $RELOADED").stdout == "yes\n")


def test_a_stopped_host_is_silent_and_keeps_its_disk(lab):
    node = lab.nodes[2]
    node.write("/etc/kept", "kept")
    node.stop()
    attempt = lab.ctl.run(f"ssh -o ConnectTimeout=1 {node.address} true", check=False)
    assert "timed out" in attempt.stderr
    node.start()
    assert lab.ssh("admin", node, "cat /etc/kept").stdout == "kept"


def test_nfs_tells_nodes_users_and_ports_apart(lab, data):
    owner = lab.nfs("spark01", 5000)
    owner.write(f"{data}/new", "from a node")
    assert lab.server.read("/srv/data/new") == "from a node"
    assert owner.list(data) == ["greeting", "new"]
    assert owner.read(f"{data}/greeting") == "hello\n"
    assert not lab.nfs("spark01", 5001).can_list(data)
    assert not lab.nfs("spark01", 5001).can_write(f"{data}/other")
    assert not lab.nfs("spark03", 5000).can_read(f"{data}/greeting")
    assert not lab.nfs("spark01", 5000, privileged_port=False).can_read(f"{data}/greeting")


def test_nfs_follows_the_servers_groups(lab, data):
    guest = lab.nfs("spark01", 5001)
    for option, allowed in ("--add", True), ("--delete", False):
        lab.server.run(["gpasswd", option, "guest", "team"])
        lab.group_cache.wait_for_expiry()
        assert guest.can_read(f"{data}/greeting") == allowed


def test_paths_resolve_through_autofs_maps(lab, data):
    node, client = lab.nodes[0], lab.nfs("spark01", 5000)
    node.write("/etc/auto.master.d/test.autofs", "/lab/share file:/etc/auto.test --timeout=60\n")
    node.write("/etc/auto.test", f"# a map\nmy\\ data -rw,hard \\\n {data}\n")
    assert client.read("/lab/share/my data/greeting") == "hello\n"
    assert client.resolve("/lab/share/my data").options == ["rw", "hard"]
    assert client.resolve("/lab/share/other") is None


def test_the_server_survives_restarts_with_its_acls(lab, data):
    lab.server.run("setfacl -m d:g:6000:rx /srv/data")
    for service in "ganesha", "":
        lab.server.restart(service)
        assert lab.nfs("spark01", 5000).can_read(f"{data}/greeting")
    assert "default:group:team:r-x" in lab.server.run("getfacl /srv/data").lines


def test_directory_holds_both_kinds_of_group(lab):
    directory = lab.directory
    directory.add_person("jose", name="José Núñez", key=lab.new_key("jose"))
    directory.add_group("flat", ["jose"])
    directory.add_group("nested", ["jose", "flat"], kind="groupOfNames")
    directory.rename("jose", "pepe")
    directory.lock("pepe")
    directory.remove_member("nested", "flat")
    assert directory.search("(pwdAccountLockedTime=*)")[0]["cn"] == ["José Núñez"]
    assert directory.search("(cn=flat)")[0]["memberUid"] == ["pepe"]
    assert directory.search("(cn=nested)")[0]["member"] == [directory.dn("pepe")]
    directory.remove_member("nested", "pepe")
    assert "member" not in directory.search("(cn=nested)")[0]


def test_directory_limits_its_readers(lab):
    directory = lab.directory
    directory.add_people(f"many{i}" for i in range(501))

    def status(account, *options):
        query = [*options, "-b", directory.people, "(uid=many*)", "dn"]
        return directory.tool("ldapsearch", *query, account=account, check=False).status

    paged = ["-E", "pr=100/noprompt"]
    assert status(directory.reader) == status(directory.limited, *paged) == 4
    assert status(directory.reader, *paged) == 0
    directory.configure(olcLimits="users size=unlimited")
    assert status(directory.limited) == 0

    anonymous = f"ldapsearch -x -ZZ -H ldap://ldap -b {directory.base}"
    assert lab.ctl.run(f"LDAPTLS_CACERT={directory.ca_file} {anonymous}", check=False).status == 50
    assert "ldap_start_tls" in lab.ctl.run(anonymous, check=False).stderr


def test_labs_are_apart_and_leave_nothing(lab, make_lab):
    other = make_lab(nodes=1, servers=0)
    assert other.nodes[0].address == lab.nodes[0].address
    machine_id = other.nodes[0].read("/etc/machine-id")
    assert other.ssh("admin", "spark01", "cat /etc/machine-id").stdout == machine_id
    with other.nodes[0].spawn("touch /run/started; sleep 600") as process:
        wait_until(lambda: other.nodes[0].exists("/run/started"))
        run([*other.command, "down"])
        assert not process.wait().ok
    assert not Path(other.info["state"]).exists()
    assert lab.ssh("admin", "spark01").ok


@pytest.mark.parametrize("words", ["up --nodes 241", "up --subnets x", "--name ../x down", "fly"])
def test_bad_usage_is_refused(lab, words):
    assert run([*lab.command[:1], *words.split()], check=False).status == 2
