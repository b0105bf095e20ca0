"""doctor on real servers: each fault is named, and nothing else is."""

import pytest

from support import add_export, add_server, configure, local_person, set_up
from support.health import Checkup, broken, settings, unwritable


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = set_up(make_module_lab(nodes=3))
    # The server's disk is this machine's, however full that is.
    configure(lab, {"doctor.min_free": "0", "doctor.timeout": "5"})
    lab.ada = local_person(lab, "ada", "--no-apply")
    add_export(lab, "corpus", "--user", "ada")
    return lab


def test_a_healthy_lab_passes_and_what_cannot_run_is_skipped(lab):
    checkup = Checkup(lab)
    assert checkup.named == {}
    for check in "ssh", "clock", "uids", "clones", "admins", "link", "mtu", "path-mtu", "reach":
        assert checkup.status("spark02", check) == "ok", check
    for check in "nfs", "space", "foreign-exports", "uids":
        assert checkup.status("nfs1", check) == "ok", check
    for check in "rdma", "pfc", "pcie", "numa", "gds", "cufile", "mounts", "transport", "keytab":
        assert checkup.status("spark02", check) == "skip", check
    assert checkup.status("controller", "directory") == "skip"


def test_hosts_choose_the_nodes(lab):
    assert {host for host, _ in Checkup(lab, "spark02").findings} == {"controller", "nfs1", "spark02"}
    assert "spark9" in lab.sparklab("doctor", "spark9", expect=2).stderr


@pytest.mark.parametrize("name", ["spark02", "nfs1"])
def test_a_wrong_mtu_is_laid_at_the_host_that_differs(lab, name):
    with broken(lab.host(name), "ip link set eth1 mtu 1400", "ip link set eth1 mtu 1500"):
        checkup = Checkup(lab)
    assert checkup.named == {f"{name} mtu": "fail"}
    assert "1400" in checkup.detail(name, "mtu") and "1500" in checkup.detail(name, "mtu")


def drop(lab, *rules):
    chain = "add table ip t; add chain ip t c { type filter hook input priority 0; }"
    script = "; ".join([chain, *(f"add rule ip t c {rule} drop" for rule in rules)])
    return broken(lab.server, ["nft", script], "nft delete table ip t")


def test_a_path_that_drops_large_packets_and_one_that_drops_all(lab):
    first, _, third = (node.storage_address for node in lab.nodes)
    with drop(lab, f"ip saddr {third} ip length > 1200", f"ip saddr {first}"):
        assert Checkup(lab).named == {"spark03 path-mtu": "fail", "spark01 reach": "fail"}


def test_a_link_that_is_down(lab):
    with broken(lab.nodes[0], "ip link set eth1 down", "ip link set eth1 up"):
        checkup = Checkup(lab, "spark[01-02]")
    assert checkup.named == {"spark01 link": "fail"}
    assert checkup.status("spark01", "reach") == "skip"


def test_a_stopped_server_is_named_once_and_shows_in_status(lab):
    lab.server.stop("ganesha")
    try:
        assert Checkup(lab).named == {"nfs1 nfs": "fail"}
        shown = lab.sparklab("doctor", "nfs1", expect=3)
    finally:
        lab.server.start("ganesha")
    assert [line.split()[:3] for line in shown.lines[0:3:2]] == [["warn", "nfs1", "backup:"], ["fail", "nfs1", "nfs:"]]
    assert "fix: start" in shown.lines[3]
    assert "fail  nfs1  nfs:" in lab.sparklab("status").stdout
    lab.sparklab("doctor", "spark01")
    assert [row["check"] for row in lab.sparklab("status", "--json").json["findings"]] == ["backup"]


def test_nothing_is_ok_on_a_node_that_does_not_answer(lab):
    lab.nodes[1].stop("sshd")
    try:
        checkup = Checkup(lab, "spark[01-02]")
    finally:
        lab.nodes[1].start("sshd")
    assert checkup.named == {"spark02 ssh": "fail"}
    others = {row["status"] for (host, check), row in checkup.findings.items()
              if host == "spark02" and check != "ssh"}
    assert others == {"skip"}


def test_another_uid_a_new_admin_and_clones(lab):
    first, second, third = lab.nodes
    keep = "cp -a /etc/passwd /etc/group /etc/machine-id /etc/ssh/ssh_host_ecdsa_key.pub /root/"
    restore = ("cp -a /root/{passwd,group,machine-id} /etc/;"
               "cp -a /root/ssh_host_ecdsa_key.pub /etc/ssh/; hostname $(</etc/hostname)")
    with broken(first, keep, restore), broken(second, keep, restore), broken(third, keep, restore):
        first.append("/etc/passwd", "ada:x:1234:1234::/:/bin/sh\n")
        first.run("hostname nfs1")
        second.append("/etc/group", "docker:x:990:ada\n")
        key = "/etc/ssh/ssh_host_ecdsa_key.pub"
        third.write(key, second.read(key))
        checkup = Checkup(lab)
    assert checkup.named == {
        "spark01 uids": "fail", "spark02 admins": "fail", "spark02 clones": "fail",
        "spark03 clones": "fail", "spark01 clones": "warn", "nfs1 clones": "warn",
    }
    assert "1234" in checkup.detail("spark01", "uids")
    assert "ada" in checkup.detail("spark02", "admins")
    assert "spark03" in checkup.detail("spark02", "clones")


@pytest.mark.parametrize("path, status", [("/srv", "fail"), ("/srv/lab/share/corpus/x", "fail"),
                                          ("/srv/lab/archive", "fail"), ("/srv/lab/share/gone", "fail"),
                                          ("/srv/other", "warn"), ("/run", "ok")])
def test_exports_that_others_made(lab, path, status):
    config = "/etc/ganesha/ganesha.conf"
    export = f'# Path = /srv/lab;\nEXPORT {{ Export_Id = 999; Path = "{path}"; Pseudo = /x; }}\n'
    lab.server.write("/etc/ganesha/site.conf", export)
    fault = f"mkdir -p {path}; echo '%include site.conf' >>{config}"
    with broken(lab.server, fault, f"sed -i '$d' {config}"):
        assert Checkup(lab, "nfs1").status("nfs1", "foreign-exports") == status


@pytest.mark.parametrize("edit", [
    "$a EXPORT { Export_Id = 999; Path = /srv/lab/home; Pseudo = /x; Access_Type = RW; }",
    "s/Clients = 198.19.1.1;/Clients = *;/",
    "s/Root_Squash/No_Root_Squash/",
])
def test_an_edit_of_sparklabs_own_exports(lab, edit):
    own = "/etc/ganesha/sparklab.conf"
    with broken(lab.server, ["sed", "-i.kept", edit, own], f"mv {own}.kept {own}"):
        checkup = Checkup(lab, "nfs1")
    assert checkup.named == {"nfs1 foreign-exports": "fail"}
    assert own in checkup.detail("nfs1", "foreign-exports")


def test_exports_that_cannot_be_read_are_not_ok(lab):
    config = "/etc/ganesha/ganesha.conf"
    with broken(lab.server, f"echo '%include absent.conf' >>{config}", f"sed -i '$d' {config}"):
        assert Checkup(lab, "nfs1").status("nfs1", "foreign-exports") == "skip"


def test_whom_sudoers_makes_root(lab):
    node = lab.nodes[0]
    node.write("/etc/sudoers.d/site", f"""User_Alias STAFF = kim, %ops
STAFF, #{lab.ada.uid} ALL = (ALL) ALL
lee ALL = /usr/bin/nvidia-smi
max ALL = (www-data) ALL
""", 0o440)
    fault = "echo ops:x:991:noor >>/etc/group; printf omar:x:1600:991::/:/bin/sh >>/etc/passwd"
    with broken(node, fault, "sed -i '$d' /etc/group /etc/passwd; rm /etc/sudoers.d/site"):
        checkup = Checkup(lab, node)
    assert checkup.named == {"spark01 admins": "fail"}
    assert {part.split()[0] for part in checkup.detail(node, "admins").split("; ")} == {"kim", "ada", "noor", "omar"}


def late_clock(host, seconds):
    script = f"""#!/bin/sh\nexec faketime -f -{seconds} /bin/date "$@"\n"""
    return broken(host, ["sh", "-c", 'echo "$0" >/usr/sbin/date; chmod +x /usr/sbin/date', script], "rm /usr/sbin/date")


def test_a_tool_that_hangs_and_a_late_clock_on_a_node_that_waited_for_it(lab):
    first, second, _ = lab.nodes
    slow = "printf '#!/bin/sh\\nsleep 999\\n' >/usr/sbin/getent; chmod +x /usr/sbin/getent"
    with settings(lab, {"ssh.parallel": "1", "doctor.max_skew": "8"}):
        with broken(first, slow, "rm /usr/sbin/getent"), late_clock(second, 17):
            checkup = Checkup(lab, "spark[01-02]")
    assert checkup.named == {"spark01 uids": "fail", "spark02 clock": "fail"}
    assert "hangs" in checkup.detail(first, "uids") and "behind" in checkup.detail(second, "clock")
    assert checkup.status(first, "clock") == "ok"
    assert not first.run("pgrep -fx 'sleep 999'", check=False).ok


def test_a_controller_whose_clock_differs_from_every_hosts(lab):
    with late_clock(lab.server, 600), late_clock(lab.nodes[0], 600):
        checkup = Checkup(lab, "spark01")
    assert checkup.named == {"controller clock": "fail"}
    assert "ahead of every host's" in checkup.detail("controller", "clock")


def test_findings_that_cannot_be_stored_are_still_reported(lab):
    with unwritable(lab, "findings"):
        checkup = Checkup(lab, "nfs1")
    assert checkup.status("nfs1", "nfs") == "ok" and "no room" in checkup.result.stderr


def test_little_room_and_limits_that_nothing_enforces(lab):
    with settings(lab, {"doctor.min_free": "100", "quota.default": "1G"}):
        named = Checkup(lab, "nfs1").named
    configure(lab, {"doctor.min_free": "0"})
    assert named["nfs1 space"] == named["nfs1 quotas"] == "warn"


def test_an_owner_who_has_root_without_having_been_given_it(lab):
    node = lab.nodes[2]
    lab.sparklab("node", "assign", node, lab.ada)
    assert Checkup(lab, node).status(node, "admins") == "ok"
    with broken(node, "echo docker:x:990:ada >>/etc/group", "sed -i '$d' /etc/group"):
        assert Checkup(lab, node).status(node, "admins") == "warn"


def test_targets_that_are_used_unevenly(make_lab):
    lab = make_lab(nodes=0, subnets=2)
    lab.sparklab("init")
    add_server(lab, lab.server, f"--target={lab.server.address}/22")
    lab.sparklab("node", "add", "a[1-4]", "--address", "198.18.2.[1-4]",
                 "--storage-address", "198.19.1.[101-104]")
    assert Checkup(lab, "nfs1").status("nfs1", "balance") == "warn"
    lab.sparklab("node", "set", "a[3-4]", "--storage-address", "198.19.2.[103-104]")
    checkup = Checkup(lab)
    assert checkup.status("nfs1", "balance") == "ok"
    assert checkup.status("a1", "ssh") == "warn" and checkup.status("a1", "link") == "skip"
