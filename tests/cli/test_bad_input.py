"""Bad input gets exit status 2 and a message that names it, and nothing is recorded."""

import shlex

import pytest

BAD_LOGINS = [
    "../x", "a/b", ".", "..", "-rf", "root", "Root", "nobody", "lab-users", "ALL", "", "a b", "a:b",
    "a,b", "$(id)", "a'b", "*", "1000", "x" * 33, "josé", "admin", "lxd",
]

BAD_FOLDERS = [
    "/etc", "/etc/", "//etc", "/etc/ssh", "/srv/../etc", "/", "/home", "/root", "/var/lib/data",
    "srv/data", '/srv/a"b',
]

# A command, and what its message must name.
BAD_COMMANDS = [
    ("node add spark[1-99999999]", "spark[1-99999999]"),
    ("node add n[1-9999][1-9999]", "n[1-9999][1-9999]"),
    ("node add spark[5-3]", "spark[5-3]"),
    ("node add spark[3", "spark[3"),
    ("node add 'a;b'", "a;b"),
    ("node add spark3 --address 127.0.1.1", "127.0.1.1"),
    ("node add spark3 --storage-address 127.0.2.2", "127.0.2.2"),
    ("node add spark3 --storage-address 127.0.1.1", "127.0.1.1"),
    ("node set spark1 --storage-address 127.0.2.2", "127.0.2.2"),
    ("node add spark[3-4] --address 127.0.1.3", "127.0.1.3"),
    ("node add spark3 --address 127.0.1.300", "127.0.1.300"),
    ("node add spark3 --storage-address 0.0.0.0", "0.0.0.0"),
    ("node add spark3 --storage-address '*'", "*"),
    ("node add spark3 --mac 4c:bb:47", "4c:bb:47"),
    ("node add spark3 --pool 'a b'", "a b"),
    ("node add spark1 --address 127.0.1.9", "spark1"),
    ("node assign spark[1-3] ada", "spark3"),
    ("node assign spark1 ada zed", "zed"),
    ("node assign @nopool ada", "nopool"),
    ("node set spark1 --transport udp", "udp"),
    ("node remove spark1,spark9", "spark9"),
    ("pool add-node research spark9", "spark9"),
    ("server add other --address 127.0.0.2 --root /srv/lab --no-apply", "127.0.0.2"),
    ("server add other --address 127.0.0.3 --root /etc --no-apply", "/etc"),
    ("server add other --address 127.0.0.3 --no-apply", "--root"),
    ("server add other --address 127.0.0.3 --root /srv/a --backend smb --no-apply", "smb"),
    ("server set store --target 127.0.2.9", "127.0.2.9"),
    ("server set store --security none", "none"),
    ("group set cs101 --ldap cn=cs101,dc=example,dc=edu --no-ldap", "--no-ldap"),
    ("group set cs101 --pool teaching --no-pools", "--no-pools"),
    ("user set ada --ssh-key state/secrets/id_ed25519.pub --no-ssh-keys", "--no-ssh-keys"),
    ("user add dee --quota lots", "lots"),
    ("user add dee --quota 5X", "5X"),
    ("user add dee --quota=-5G", "-5G"),
    ("user add dee --quota 500", "500"),
    ("user add dee --quota 99999999999T", "99999999999T"),
    ("user add dee --quota 1G --quota 2G", "--quota"),
    ("user add dee --until 2099-02-30", "2099-02-30"),
    ("user add dee --until 03/04/2099", "03/04/2099"),
    ("user add dee --until 2001-01-01", "2001-01-01"),
    ("user add dee --uid 0", "uid 0"),
    ("user add dee --uid 65534", "65534"),
    ("user add dee --uid 2001000000", "2001000000"),
    ("user add dee eve --uid 5000", "--uid"),
    ("user add dee --group cs999", "cs999"),
    ("user add dee --node spark9", "spark9"),
    ("user add dee --ssh-key missing.pub", "missing.pub"),
    ("user add dee --ssh-key sparklab.conf", "sparklab.conf"),
    ("user add dee --ssh-key state/secrets/id_ed25519", "private key"),
    ("user add dee -rf", "-rf"),
    ("user add dee --name --dry-run", "--name"),
    ("user set ada --login bob", "bob"),
    ("user suspend ada zed", "zed"),
    ("user list --state gone", "gone"),
    ("user list --json --csv", "--csv"),
    ("user show ada bob", "bob"),
    ("group add ../x", "../x"),
    ("group add cs102 --ldap cs102", "cs102"),
    ("group add-member cs101 cy zed", "zed"),
    ("group remove everyone", "everyone"),
    ("group import cs102 missing.csv", "missing.csv"),
    ("export add ../x", "../x"),
    ("export add data --kind movies", "movies"),
    ("export add data --server other", "other"),
    ("export add data --path /srv/lab/home/ada", "/srv/lab/home/ada"),
    ("export add data --path /srv/lab", "/srv/lab"),
    ("export add data --path /srv/lab/share/imagenet/train", "imagenet"),
    ("export grant imagenet", "--group"),
    ("export grant imagenet --user cy --group cs999", "cs999"),
    ("why zed", "zed"),
    ("sync --max-removals 101%", "101%"),
    ("config set ssh.timeot 5", "ssh.timeot"),
    ("config set ssh.timeout soon", "soon"),
    ("config set directory.uri ldap.example", "ldap.example"),
    ("config set lab.timezone Mars/Olympus", "Mars/Olympus"),
    ("config set lab.prefix /home", "/home"),
    ("audit log --since yesterday", "yesterday"),
]


def assert_rejected(records, args, named):
    __tracebackhide__ = True
    before = records.snapshot()
    result = records(*args, expect=2)
    assert named in result.stderr
    if "--json" in args:
        assert list(result.json) == ["error"] and named in result.json["error"]["message"]
    else:
        assert result.stdout == ""
    assert records.snapshot() == before


@pytest.mark.parametrize("login", BAD_LOGINS)
def test_a_bad_login_stops_the_good_one_beside_it(shared, login):
    assert_rejected(shared, ["user", "add", "--", "dee", login], f"'{login}'")


@pytest.mark.parametrize("args", [
    ["user", "add", "a\nb"],
    ["user", "add", "dee", "--name", "a\nb"],
    ["user", "add", "dee", "--reason", "a\nb"],
    ["export", "add", "data", "--path", "/srv/a\nb"],
    ["config", "set", "directory.base", "a\nb"],
])
def test_a_newline(shared, args):
    assert_rejected(shared, args, r"a\nb")


def test_a_name_that_is_not_utf8(shared):
    assert_rejected(shared, ["user", "add", "dee", "--name", b"Jos\xe9"], r"Jos\xe9")


@pytest.mark.parametrize("folder", BAD_FOLDERS)
def test_a_bad_folder(shared, folder):
    assert_rejected(shared, ["export", "add", "data", "--path", folder], f"'{folder}'")


@pytest.mark.parametrize("command, named", BAD_COMMANDS, ids=[case[0] for case in BAD_COMMANDS])
def test_a_bad_command(shared, command, named):
    assert_rejected(shared, shlex.split(command), named)


def test_one_bad_row_stops_the_whole_roster(shared):
    roster = shared.file("bad.csv", "login,name\ndee,Dee\n../x,Eve\n")
    assert_rejected(shared, ["group", "import", "cs102", roster], "bad.csv:3: bad login '../x'")


@pytest.mark.parametrize("name", ["José Núñez", "O'Brien", "李小龙", "'); DROP TABLE users; --", "%s%n"])
def test_names_pass_through_whole(empty, name):
    empty("user", "add", "dee", "--name", name, "--reason", name)
    assert empty.json("user", "show", "dee")["name"] == name
    assert name in empty("user", "list").stdout
    assert name in empty("user", "list", "--csv").stdout
    assert empty.json("audit", "log")[-1]["reason"] == name
