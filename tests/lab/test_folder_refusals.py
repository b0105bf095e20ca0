"""Folders that would lock sparklab out, or that cannot be guarded, are refused when they are recorded."""

import pytest

from support import add_node, add_server, enroll, journal

LOCKS_OUT = "lock sparklab or you out"
WAYS_TO_THE_HOME = """set -e; mkdir -p /srv/{homes,keys,outer/inner,bare,data} /home/admin/{data,.ssh/more}
    mount --bind /home /srv/homes; mount --bind /home/admin/.ssh /srv/keys
    mount --bind /home/admin /srv/outer/inner; ln -s /home/admin /srv/link; mount -t ramfs bare /srv/bare"""


def permissions(host):
    return host.run("getfacl -p /home /home/admin /home/admin/.ssh").stdout


@pytest.fixture(scope="module")
def module_lab(make_module_lab):
    lab = make_module_lab(nodes=2, servers=2)
    for host in lab.hosts:
        host.run(WAYS_TO_THE_HOME)
    lab.sparklab("init")
    add_server(lab)
    add_node(lab, lab.nodes[0])
    enroll(lab, lab.nodes[:1])
    return lab


@pytest.fixture
def lab(module_lab):
    before = list(map(permissions, module_lab.hosts))
    yield module_lab
    assert list(map(permissions, module_lab.hosts)) == before


@pytest.mark.parametrize("path, options", [
    ("/home/admin", []), ("/home/admin", ["--no-apply"]), ("/home/admin/.ssh/more", []), ("/srv/link", ["--no-apply"]),
    ("/srv/homes", []), ("/srv/homes/admin", []), ("/srv/keys", []), ("/srv/keys/more", []), ("/srv/outer", []),
])
def test_no_export_has_the_management_accounts_home(lab, path, options):
    assert LOCKS_OUT in lab.sparklab("export", "add", "mine", "--path", path, *options, expect=4).stderr
    assert lab.sparklab("export", "list", "--json").json == []


def test_nor_the_folder_where_the_site_keeps_keys(lab):
    settings = "/etc/ssh/sshd_config.d/site.conf"
    lab.server.write(settings, "AuthorizedKeysFile .ssh/authorized_keys /srv/site/keys/%u\n")
    try:
        lab.server.run("mkdir -p /srv/site/{keys,data} && ln -s site /srv/site-link")
        for path in "/srv/site", "/srv/site-link/keys":
            assert "/srv/site/keys/admin" in lab.sparklab("export", "add", "mine", "--path", path, expect=4).stderr
        lab.sparklab("export", "add", "mine", "--path", "/srv/site/data")
        lab.sparklab("export", "remove", "mine")
    finally:
        lab.server.run(["rm", settings])


def test_a_folder_inside_that_home_can_be_exported(lab):
    lab.sparklab("export", "add", "mine", "--path", "/home/admin/data")
    lab.sparklab("export", "remove", "mine")


def test_adoption_leaves_that_home_and_a_filesystem_without_acls(lab):
    lab.server.write("/etc/exports",
                     "".join(f"{path} 198.19.1.0/24(rw)\n" for path in ("/home/admin/", "/srv/keys", "/srv/bare")))
    rows = lab.sparklab("adopt", "--exports", "/etc/exports", "--take", "--chown", "--json").json["findings"]
    assert [row["action"] for row in rows] == ["leave"] * 3 and "ACLs" in rows[2]["detail"]
    assert LOCKS_OUT in lab.sparklab("adopt", "--homes", "/srv/homes", "--take", "--chown", expect=4).stderr
    lab.sparklab("apply")


def test_an_export_needs_acls(lab):
    assert "acltype=posix" in lab.sparklab("export", "add", "bare", "--path", "/srv/bare", expect=4).stderr


@pytest.mark.parametrize("root, complaint",
                         [("/home/admin", LOCKS_OUT), ("/srv/outer", LOCKS_OUT), ("/srv/bare/lab", "no POSIX ACLs")])
def test_a_servers_root_is_checked(lab, root, complaint):
    where = ["--address", lab.servers[1].address, "--ssh-user", "admin", "--accept-new"]
    assert complaint in lab.sparklab("server", "add", "second", "--root", root, *where, expect=4).stderr
    assert [server["name"] for server in lab.sparklab("server", "list", "--json").json] == ["nfs1"]


def test_on_this_machine_the_callers_home_is_kept(lab):
    add = ["server", "add", "here", "--local", "--root", "/srv/homes", *lab.SECURITY]
    assert LOCKS_OUT in lab.sparklab(*add, env={"SUDO_USER": "admin"}, expect=4).stderr


def test_what_was_recorded_before_a_server_could_be_asked_is_checked_at_enrolment(lab):
    second = lab.servers[1]
    add_server(lab, second, "--no-apply")
    lab.sparklab("export", "add", "early", "--server", second, "--path", "/srv/link", "--no-apply")
    enrol = ["server", "enroll", second, "--ssh-user", "admin", "--accept-new"]
    assert "/srv/link is refused" in lab.sparklab(*enrol, expect=4).stderr
    lab.sparklab("export", "remove", "early", "--no-apply")
    lab.sparklab(*enrol)
    lab.sparklab("server", "remove", second)


@pytest.mark.parametrize("key", ["archive.folder", "lab.scratch", "lab.prefix"])
def test_settings_that_name_a_folder_are_checked_on_the_hosts(lab, key):
    before = journal(lab)
    assert LOCKS_OUT in lab.sparklab("config", "set", key, "/srv/link", expect=4).stderr
    assert journal(lab) == before


def test_a_node_that_could_not_be_asked_refuses_such_a_setting_itself(lab):
    first, second = lab.nodes
    first.stop("sshd")
    try:
        lab.sparklab("config", "set", "lab.scratch", "/home/admin", "--no-apply")
    finally:
        first.start("sshd")
    assert LOCKS_OUT in lab.sparklab("apply", first, expect=3).stdout
    add_node(lab, second)
    assert "lab.scratch" in enroll(lab, [second], expect=1).stdout
