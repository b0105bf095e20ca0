"""Two servers in one repository, of which one loses its disk."""

from support import ROOT, local_person, set_up
from support.backup import contents, fill, tags_of_backups, vault_on_controller


def test_a_server_that_has_lost_its_disk_is_closed_until_it_is_restored(make_lab):
    lab = set_up(make_lab(nodes=1, servers=2))
    whole, hit = lab.servers
    ada = local_person(lab, "ada")
    local_person(lab, "cy")
    if not hit.exists(ada.stored_home):
        whole, hit = hit, whole
    for name in ["lost", "spared"]:
        hit.write(f"/srv/{name}/file", name)
        lab.sparklab("export", "add", name, "--server", hit, "--path", f"/srv/{name}")
    fill(hit, ada.stored_home, ada.uid)
    lab.sparklab("user", "remove", "cy")
    lab.sparklab("user", "archive", "cy")
    access = vault_on_controller(lab, "/srv/vault")
    lab.sparklab("backup", "set", *access)
    lab.sparklab("backup", "run")
    lab.sparklab("backup", "check")
    assert {row["server"] for row in lab.sparklab("backup", "list", "--json").json} == {"nfs1", "nfs2"}
    assert lab.sparklab("backup", "restore", *access, "--dry-run", "--json").json["controller"]["dry_run"]

    for server in lab.servers:
        server.run(f"rm -f {ROOT}/archive/*.zst")
    lab.sparklab("backup", "restore", "--home", "cy")
    lab.sparklab("user", "restore", "cy")

    before = contents(hit, ada.stored_home)
    assert ada.nfs("spark01").can_list(ada.home)
    hit.run(f"rm -rf {ROOT} /srv/lost && mkdir {ROOT} && echo newer >/srv/spared/file")
    assert "seem lost" in lab.sparklab("apply", expect=3).stdout and not hit.exists(ada.stored_home)
    assert "/srv" not in hit.run(["showmount", "-e", "localhost"]).stdout
    good = tags_of_backups(lab.ctl, "/srv/vault")
    assert "may be lost" in lab.sparklab("backup", "run", "--server", hit, expect=1).stderr
    assert tags_of_backups(lab.ctl, "/srv/vault") == good

    lab.sparklab("backup", "restore", "--server", hit)
    assert contents(hit, ada.stored_home) == before and ada.nfs("spark01").can_list(f"{ada.home}/work")
    assert hit.run("cat /srv/lost/* /srv/spared/*").stdout == "lostnewer\n"

    lab.sparklab("backup", "off")
    assert not whole.exists("/var/lib/sparklab-host/restic")
    lab.sparklab("backup", "run", expect=2)
