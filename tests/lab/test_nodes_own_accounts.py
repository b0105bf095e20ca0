"""What a node's own accounts can reach, and what the tools that manage them do to sparklab's files."""

import pytest

from support import local_person, results, set_up, wait_until

NODE = "spark01"


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab(nodes=1)
    lab.host(NODE).run("useradd -m -u 1500 guest && cp -r /home/admin/.ssh /home/guest && chown -R guest /home/guest")
    set_up(lab)
    lab.ada, lab.bob = local_person(lab, "ada"), local_person(lab, "bob")
    return lab


@pytest.fixture
def node(lab):
    return lab.host(NODE)


def can_read(node, login, path):
    return node.run(["runuser", "-u", login, "--", "cat", path], check=False).ok


def test_only_a_sole_owner_passes_the_folder_of_the_mounts(lab, node):
    # Like a mount that is squashed to the owner, these would let anyone read.
    diary = f"{lab.ada.home}/diary"
    node.write(diary, "secret")
    for folder, seconds in ("/lab/home", 9998), ("/", 9997):
        lab.ssh("guest", NODE, f"cd {folder} && setsid -f sleep {seconds} </dev/null >/dev/null 2>&1", check=True)
    wait_until(lambda: len(node.run("pgrep -u guest -x sleep", check=False).lines) == 2)

    lab.sparklab("node", "assign", NODE, lab.ada, "--strict")
    assert lab.ada.ssh(NODE, f"cat {diary}").stdout == "secret"
    assert not any(can_read(node, login, diary) for login in ("guest", "nobody", "www-data", "admin"))
    assert "denied" in lab.ssh("guest", NODE, f"cat {diary}").stderr
    jobs = node.run("ps -u guest -o args=").lines
    assert "sleep 9997" in jobs and "sleep 9998" not in jobs
    assert lab.ssh("admin", NODE, f"sudo cat {diary}").stdout == "secret"

    lab.sparklab("plan", "--check")
    node.run("chmod o+rx /lab")
    lab.sparklab("apply")
    assert not can_read(node, "guest", diary)

    lab.sparklab("node", "release", NODE, "--strict")
    assert can_read(node, "bob", diary) and node.run("stat -c %a /lab; getfacl -sp /lab").lines == ["755"]


@pytest.mark.parametrize("rule, named", [
    ("guest ALL = (ALL) ALL", "guest"), ("%guest ALL = NOPASSWD: ALL", "guest"),
    ("%staff-in-ldap ALL = ALL", "%staff-in-ldap"),
])
def test_a_sudoers_rule_that_allows_all_keeps_a_node_from_serving(lab, node, rule, named):
    lab.sparklab("apply")
    node.write("/etc/sudoers.d/site", f"{rule}\nwww-data ALL = /usr/bin/nvidia-smi\n", 0o440)
    try:
        assert f"the local accounts {named} could" in lab.sparklab("apply").stderr
        assert not lab.ada.can_log_in(NODE)
    finally:
        node.run("rm /etc/sudoers.d/site")
    lab.sparklab("apply")
    assert lab.ada.can_log_in(NODE)


def test_a_node_where_a_local_account_has_root_gets_no_owner_until_that_is_accepted(lab, node):
    node.write("/etc/sudoers.d/site", "guest ALL = (ALL) ALL\n", 0o440)
    try:
        lab.sparklab("apply")
        assert "guest" in lab.sparklab("node", "assign", NODE, lab.ada, expect=4).stderr
        node.write("/etc/sudoers.d/site", "guest ALL = (ALL ALL\n")
        assert "visudo" in lab.sparklab("apply", expect=3).stdout
        assert not lab.ada.can_log_in(NODE)
        node.write("/etc/sudoers.d/site", "guest ALL = (ALL) ALL\n")
        lab.sparklab("node", "set", NODE, "--accept-admins")
        assert lab.ada.can_log_in(NODE)
    finally:
        node.run("rm /etc/sudoers.d/site")


def can_map_subids(node, login):
    """As rootless Podman does, with every range that the files give."""
    return node.run(["runuser", "-u", login, "--", "bash", "-c", """
        exec 3< <(exec unshare -U bash -c 'echo; exec sleep 60')
        trap "kill $!" EXIT; read -r <&3
        for kind in u g; do
            ranges=$(awk -F: -v u="$1" '$1 == u { print 1 + 65536 * n++, $2, $3 }' /etc/sub${kind}id)
            [[ $ranges ]] && new${kind}idmap $! $ranges || exit
        done""", "-", login], check=False).ok


def subid_holders(node):
    return sorted(line.split(":")[0] for line in node.read("/etc/subuid").splitlines())


def test_subordinate_ids_outlive_useradd(lab, node):
    node.run("useradd later")
    sorted_file = node.read("/etc/subuid")
    assert results(lab.sparklab("apply", "--json"))[NODE] == "unchanged" and node.read("/etc/subuid") == sorted_file
    assert can_map_subids(node, "ada")
    lab.sparklab("user", "suspend", "bob")
    assert subid_holders(node) == ["ada", "guest", "later"]


def test_doubled_subordinate_ids_are_mended(lab, node):
    wanted = subid_holders(node)
    node.run("""rm /var/lib/sparklab-host/first-subid; for file in /etc/sub[ug]id; do line=$(grep ^ada: $file)
        printf '%s\\n' '# sparklab: start of generated lines' "$line" '# sparklab: end of generated lines' >>$file
        done""")
    assert not can_map_subids(node, "ada")
    lab.sparklab("apply")
    assert can_map_subids(node, "ada") and subid_holders(node) == wanted


def test_old_ranges_go_when_the_settings_change_and_the_sites_stay(lab, node):
    lab.sparklab("config", "set", "node.first_subid", "3000000000")
    assert node.run("grep ^ada: /etc/subuid").lines == ["ada:3000000000:65536"]
    lab.sparklab("config", "set", "node.subids", "no")
    node.append("/etc/subuid", "site:3000000000:65536\n")
    lab.sparklab("apply")
    assert subid_holders(node) == ["guest", "later", "site"]
