"""Taking over the exports and homes that a server has already."""

import pytest

from support import Person, add_node, add_server, enroll, set_up, states
from support.homes import named_acl_entries

HOMES = "/srv/old home"
EXPORTS = """\
/srv/www -sync,rw 198.18.9.1 @trusted @outside(ro)
/srv/models 198.19.1.0/255.255.255.0(rw,no_root_squash)\\
    198.18.9.2(ro,all_squash,anonuid=1500)
/srv/data (ro)
"/srv/CS 4800" *.lab.example(rw,sec=krb5p) # a comment
/srv/old\\040home 198.19.1.0/24(rw)
/srv 198.19.1.0/24(fsid=0)
"""


def findings(lab, *options):
    return {row["name"]: (row["action"], row["flags"]) for row in lab.sparklab("adopt", *options, "--json").json}


def make_home(lab, name, uid, account=None, mode=755):
    lab.server.write(f"{HOMES}/{name}/thesis", name)
    lab.server.run(f"cd '{HOMES}' && chown -R {uid}:{uid} {name} && chmod {mode} {name}")
    if account:
        lab.server.append("/etc/passwd", f"{name}:x:{account}:{account}::/nowhere:/bin/false\n")


def listing(lab):
    return lab.server.run(["find", HOMES, "-printf", r"%p %i %U:%G\n"]).lines


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab(nodes=1)
    lab.server.run(["mkdir", "-p", "/srv/www", "/srv/data", "/srv/CS 4800", "/etc/exports.d"])
    lab.server.write("/srv/models/weights", "42")
    lab.server.run("chown 1500 /srv/www")
    lab.server.write("/etc/exports", EXPORTS)
    lab.server.write("/etc/exports.d/more.exports", "/srv/gone 198.18.9.3(rw)\n")
    make_home(lab, "ada", 1500, account=1500)
    make_home(lab, "bob", 1501, account=1601)
    make_home(lab, "ghost", 1502, mode=700)
    make_home(lab, "twin", 1500, mode=700)
    lab.server.run(["ln", "-s", "/etc", f"{HOMES}/link"])
    lab.sparklab("init")
    add_server(lab)
    add_node(lab, lab.nodes[0])
    enroll(lab, lab.nodes)
    return lab


def test_exports_are_read_as_exportfs_reads_them(lab):
    lab.server.run("mkdir -p /var/lib/nfs && : >/var/lib/nfs/etab && exportfs -ra", check=False)
    real = set()
    for line in lab.server.read("/var/lib/nfs/etab").splitlines():
        path, rule = line.split("\t")
        real.add((path.replace("\\040", " "), *rule.rstrip(")").split("(")))
    read = {(row["path"], row["client"], row["options"]) for row in lab.sparklab("adopt", "--json").json}
    assert len(real) == 10 and read == real


def test_the_survey_flags_what_is_risky_and_changes_nothing(lab):
    before = listing(lab), lab.sparklab("audit", "log", "--json").json
    rows = lab.sparklab("adopt", "--exports", "/etc/exports", "--homes", HOMES, "--json").json
    assert [(row["name"], row["client"], row["flags"]) for row in rows if row["flags"]] == [
        ("bob", None, ["uid-clash", "open"]),
        ("ghost", None, ["orphan"]),
        ("link", None, ["orphan"]),
        ("twin", None, ["orphan", "uid-clash"]),
        ("models", "198.19.1.0/255.255.255.0", ["no_root_squash"]),
        ("data", "*", ["world"]),
    ]
    assert {row["name"] for row in rows if row["action"] == "take"} == {"ada", "models", "data"}
    assert findings(lab)["gone"] == ("leave", ["missing"])
    assert "no_root_squash" in lab.sparklab("adopt").stdout
    lab.sparklab("adopt", "--homes", HOMES, "--take", "--chown", "--dry-run")
    assert (listing(lab), lab.sparklab("audit", "log", "--json").json) == before


@pytest.mark.parametrize("options, complaint", [
    (["--take"], "say what to take"),
    (["--homes", "/srv/nowhere"], "no folder /srv/nowhere on nfs1"),
    (["--exports", "/etc/nothing"], "no file /etc/nothing on nfs1"),
    (["--exports", "broken"], "broken:2"),
    (["--skip", "modles"], "modles"),
])
def test_bad_input_is_named(lab, options, complaint):
    lab.file("broken", "/srv/data a(rw)\n/srv/www b(wr)\n")
    assert complaint in lab.sparklab("adopt", *options, expect=2).stderr


def test_taking_over_moves_nothing_and_changes_owners_only_when_asked(lab):
    before = listing(lab)
    take = ["adopt", "--exports", "/etc/exports", "--homes", HOMES, "--take", "--skip", "data", "--json"]
    recorded = lab.sparklab(*take, "--no-apply").json
    assert recorded["changes"] and lab.server.name in recorded["pending"]
    lab.sparklab(*take, "--strict")
    assert listing(lab) == before and lab.server.read("/etc/exports") == EXPORTS
    assert states(lab) == {"ada": "active"}
    assert [export["name"] for export in lab.sparklab("export", "list", "--json").json] == ["models"]
    assert lab.server.run(["stat", "-c", "%a", f"{HOMES}/bob", "/etc"]).lines == ["700", "755"]
    assert lab.sparklab(*take).json["changes"] == []

    ada = Person(lab, "ada", 1500, lab.new_key("ada"))
    lab.sparklab("user", "set", ada, "--ssh-key", ada.key.public_path, "--no-apply")
    lab.sparklab("export", "grant", "models", "--user", ada)
    assert ada.can_log_in("spark01")
    assert ada.nfs("spark01").read("/lab/home/ada/thesis") == "ada"
    assert ada.nfs("spark01").read("/lab/share/models/weights") == "42"

    lab.server.run(f"""set -e; mkdir /srv/others; echo x | tee /srv/others/linked >/srv/others/plain
        chown -R 1501 /srv/others; cd '{HOMES}/bob'; ln thesis copy
        ln /srv/others/linked hard; ln -s /srv/others soft; chown -h 1501 soft
        mkdir shared; setfacl -m u:1501:rx,g:1501:r,u:1550:r,d:u:1501:rwx shared
        setfacl -m u:1501:r,u:1601:w thesis; setfacl -m u:1501:rw hard""")
    assert "hard links outside" in lab.sparklab(*take, "--chown", "--orphans", "--skip", "www").stderr
    assert sorted(states(lab)) == ["ada", "bob", "ghost"]
    owners = lab.server.run(f"cd '{HOMES}/bob'; stat -c %u . thesis copy soft /srv/others /srv/others/*").lines
    assert owners == ["1601"] * 4 + ["1501"] * 3
    assert [named_acl_entries(lab.server, f"{HOMES}/bob/{name}") for name in ("shared", "thesis", "hard")] == [
        ["user:1550:r--", "user:1601:r-x", "group:1501:r--", "default:user:1601:rwx"],
        ["user:1601:rw-"], ["user:1501:rw-"]]
    assert lab.nfs("spark01", 1601).read("/lab/home/bob/thesis") == "bob"
    lab.sparklab("plan", "--check")


def test_adoption_never_weakens_security(make_lab):
    lab = set_up(make_lab(nodes=0))
    rules = {
        "either": "*(rw,sec=krb5p:krb5i)", "writers": "a(sec=krb5p,rw,sec=sys,ro)", "clients": "a(rw) b(rw,sec=krb5)",
        "old": "gss/krb5i(rw)", "optional": "a(rw,sec=krb5:sys)", "tls": "a(rw,xprtsec=mtls)",
        "staff": "a(rw,sec=krb5i)",
    }
    lab.server.run(["mkdir", *(f"/srv/{name}" for name in rules)])
    lab.server.write("/etc/exports", "".join(f"/srv/{name} {rule}\n" for name, rule in rules.items()))
    assert "--security krb5i" in lab.sparklab("adopt", "--homes", "/srv/staff", "--take", expect=4).stderr
    assert [name for name, (action, _) in findings(lab).items() if action == "take"] == ["optional"]

    lab.sparklab("config", "set", "kerberos.realm", "LAB.EXAMPLE", "--no-apply")
    lab.sparklab("adopt", "--exports", "/etc/exports", "--skip", "staff", "--take", "--no-apply")
    assert {export["name"]: export["security"] for export in lab.sparklab("export", "list", "--json").json} == {
        "either": "krb5i", "writers": "krb5p", "clients": "krb5", "old": "krb5i", "optional": "sys"}
    lab.sparklab("server", "set", lab.server, "--security", "krb5i", "--no-apply")
    lab.sparklab("adopt", "--homes", "/srv/staff", "--take", "--no-apply")


def test_with_a_directory_its_people_get_their_homes(make_lab):
    lab = set_up(make_lab(nodes=0, ldap=True))
    ada, bob = lab.directory.add_person("ada"), lab.directory.add_person("bob")
    make_home(lab, "ada", ada, mode=700)
    make_home(lab, "bob", bob + 5000, mode=700)
    make_home(lab, "ghost", 1502, account=1502, mode=700)
    assert findings(lab, "--homes", HOMES) == {
        "ada": ("take", []), "bob": ("leave", ["uid-clash"]), "ghost": ("leave", ["orphan"]),
    }

    lab.sparklab("user", "add", "bob")
    take = ["adopt", "--homes", HOMES, "--take"]
    assert "is in use" in lab.sparklab(*take, expect=4).stderr
    lab.server.run("rm -r /srv/lab/home/bob")
    assert "--chown" in lab.sparklab(*take, expect=4).stderr
    lab.sparklab(*take, "--chown")
    assert findings(lab, "--homes", HOMES) == {
        "ada": ("managed", []), "bob": ("managed", []), "ghost": ("leave", ["orphan"]),
    }
    assert lab.server.run(["stat", "-c", "%u", f"{HOMES}/bob/thesis"]).lines == [str(bob)]

    lab.server.run(["mv", HOMES, "/srv/away"])
    assert "mounted" in lab.sparklab("apply", expect=3).stdout
    assert not lab.server.exists(HOMES)


def test_nothing_is_done_to_adopted_homes_while_their_filesystem_is_away(make_lab):
    lab = set_up(make_lab(nodes=0))
    make_home(lab, "ada", 1500, account=1500)
    make_home(lab, "bob", 1501, account=1501)
    mount = ["mount", "--bind", HOMES, "/srv/bound homes"]
    take = ["adopt", "--homes", mount[-1], "--take"]
    lab.server.run(["mkdir", mount[-1]])
    lab.server.run(mount)
    lab.sparklab(*take)
    lab.sparklab("user", "remove", "bob")

    lab.server.run(["umount", mount[-1]])
    assert "/srv/bound homes is not mounted" in lab.sparklab("apply", expect=3).stdout
    for step in "archive", "purge":
        assert "not mounted" in lab.sparklab("user", step, "bob", "--yes", expect=1).stderr
    assert "not mounted" in lab.sparklab("user", "restore", "bob", expect=1).stderr
    assert "mount it again" in lab.sparklab(*take, expect=4).stderr
    assert lab.server.run(["ls", "-A", mount[-1]]).lines == []

    lab.server.run(mount)
    lab.sparklab("user", "restore", "bob", "--strict")
    assert lab.server.read(f"{HOMES}/bob/thesis") == "bob"
