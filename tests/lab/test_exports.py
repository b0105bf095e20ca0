"""Shared folders on an NFS-Ganesha server."""

import re

import pytest

from support import ROOT, add_export, journal, local_person, set_up
from support.traces import GANESHA_EXPORTS, footprint

NODE, OTHER = "spark01", "spark02"


@pytest.fixture(scope="module")
def lab(make_module_lab):
    return set_up(make_module_lab(nodes=2), pools=["teaching", "research"])


def member_of_new_group(lab, login, group, pool):
    lab.sparklab("group", "add", group, "--pool", pool)
    return local_person(lab, login, "--group", group)


@pytest.fixture(scope="module")
def ada(lab):
    return member_of_new_group(lab, "ada", "cs101", "teaching")


@pytest.fixture(scope="module")
def rita(lab):
    return member_of_new_group(lab, "rita", "vision", "research")


def export_ids(lab):
    found = re.findall(r'Export_Id = (\d+);\s*Path = "([^"]*)"', lab.server.read(GANESHA_EXPORTS))
    return {path: int(number) for number, path in found}


def served_paths(lab):
    """What the running server lists."""
    listing = lab.server.run(["showmount", "-e", "--no-headers", "127.0.0.1"])
    return [line.rsplit(None, 1)[0] for line in listing.lines]


def test_a_folder_with_a_space_in_its_name_mounts(lab, ada):
    lab.server.write("/srv/CS 4800/syllabus", "week one")
    lab.sparklab("export", "add", "cs4800", "--path", "/srv/CS 4800")
    lab.sparklab("export", "grant", "cs4800", "--group", "cs101")
    assert ada.nfs(NODE).read("/lab/share/cs4800/syllabus") == "week one"
    lab.sparklab("plan", "--check")


def test_removing_the_first_export_leaves_the_others_their_ids(lab, ada):
    first, *others = [add_export(lab, name, "--user", ada) for name in ("a1", "a2", "a3")]
    location = ada.nfs(NODE).resolve(first)
    ids = export_ids(lab)
    lab.sparklab("export", "remove", "a1")
    freed = ids.pop(f"{ROOT}/share/a1")
    assert export_ids(lab) == ids
    assert not ada.nfs(NODE).can_list(location)
    assert [ada.nfs(NODE).read(f"{export}/data") for export in others] == ["a2", "a3"]
    assert lab.server.read(f"{ROOT}/share/a1/data") == "a1"

    add_export(lab, "a0", "--user", ada)
    assert export_ids(lab)[f"{ROOT}/share/a0"] not in {freed, *ids.values()}


def test_an_export_without_clients_is_not_exported_at_all(lab, ada):
    path = f"{ROOT}/share/lonely"
    lab.sparklab("export", "add", "lonely")
    assert lab.server.exists(path)
    assert path not in export_ids(lab) and path not in served_paths(lab)

    lab.sparklab("export", "grant", "lonely", "--user", ada)
    location = ada.nfs(NODE).resolve("/lab/share/lonely")
    assert ada.nfs(NODE).can_list(location) and path in served_paths(lab)

    lab.sparklab("export", "revoke", "lonely", "--user", ada)
    assert path not in export_ids(lab) and path not in served_paths(lab)
    assert not any(ada.nfs(host).can_list(location) for host in (NODE, OTHER, "ctl"))


def test_writers_share_their_files_with_readers_on_another_pool(lab, ada, rita):
    export = add_export(lab, "weights", "--group", "vision", "--rw")
    lab.sparklab("export", "grant", "weights", "--group", "cs101")
    rita.nfs(OTHER).write(f"{export}/model", "trained")
    assert ada.nfs(NODE).read(f"{export}/model") == "trained"
    assert not ada.nfs(NODE).can_write(f"{export}/mine")


def test_readers_and_writers_on_one_shared_node_are_refused(lab, ada):
    tutor = member_of_new_group(lab, "tutor", "tutors", "teaching")
    export = add_export(lab, "handouts", "--group", "cs101")
    before = journal(lab), footprint(lab)
    refusal = lab.sparklab("export", "grant", "handouts", "--user", tutor, "--rw", expect=4)
    assert "handouts" in refusal.stderr and NODE in refusal.stderr
    assert (journal(lab), footprint(lab)) == before
    assert not ada.nfs(NODE).can_write(f"{export}/answers")


def test_the_servers_own_exports_go_on_working(lab, ada):
    server = lab.server
    server.write("/srv/www/index", "welcome")
    server.append("/etc/ganesha/ganesha.conf", f"""
        EXPORT {{
            Export_Id = 1; Path = /srv/www; Pseudo = /www; SecType = sys; FSAL {{ Name = VFS; }}
            CLIENT {{ Clients = {lab.host(NODE).storage_address}; Access_Type = RO; }}
        }}
    """.rstrip(" "))
    daemon = server.read("/run/ganesha/ganesha.pid")
    export = add_export(lab, "beside", "--user", ada)
    assert ada.nfs(NODE).read(f"{server.storage_address}:/www/index") == "welcome"
    assert ada.nfs(NODE).can_read(f"{export}/data")
    assert server.read("/run/ganesha/ganesha.pid") == daemon
