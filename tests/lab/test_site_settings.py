"""Hosts as sites have set them up: their shells, sudo, sshd, PAM, apt and fstab."""

import contextlib

import pytest

from support import add_node, add_server, enroll, local_person, wait_until
from support.health import Checkup
from support.terminal import converse

KEYS = "/home/admin/.ssh/authorized_keys"
SITE = "/etc/ssh/sshd_config.d/10-site.conf"
WAYS_IN = f"grep -r . /etc/sudoers /etc/sudoers.d {KEYS} /etc/passwd | sort"


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab(nodes=3)
    lab.sparklab("init")
    add_server(lab, None, "--security", "sys")
    for node in lab.nodes:
        add_node(lab, node)
    return lab


@pytest.fixture(scope="module")
def ada(lab):
    return local_person(lab, "ada")


def enroll_with_password(lab, node, expect=0, password=None):
    command = ["node", "enroll", node, "--ssh-user", "admin", "--accept-new"]
    return converse(lab, command, [("assword", password or lab.info["admin"]["password"])], expect=expect).stderr


def state(lab, node):
    return lab.sparklab("node", "show", node, "--json").json["state"]


def test_a_host_with_all_its_own_ways_is_enrolled_and_left_as_it_was(lab, ada):
    node = lab.nodes[0]
    node.run("usermod -s /usr/bin/tcsh admin && rm /etc/sudoers.d/admin")
    node.append("/etc/sudoers", "Defaults requiretty\nadmin ALL=(ALL:ALL) ALL\n")
    node.run(f"install -D -m 644 {KEYS} /etc/ssh/keys/admin && sed -i /^Include/d /etc/ssh/sshd_config")
    node.append("/etc/ssh/sshd_config", "AllowUsers admin\nAllowGroups sudo\nAuthorizedKeysFile /etc/ssh/keys/%u\n")
    node.restart("sshd")
    look = f"{WAYS_IN}; cat /etc/ssh/keys/admin /etc/ssh/sshd_config; ls /etc/ssh/{{sshd_config.d,keys}} ~admin"
    before = node.run(look).stdout

    # A mistyped password counts as one try, since three could lock the account.
    assert "1 incorrect password attempt" in enroll_with_password(lab, node, expect=1, password="wrong")
    assert "AllowUsers" in enroll_with_password(lab, node)
    assert state(lab, node) == "ready" and ada.can_log_in(node)
    lab.sparklab("plan", "--check", node)
    text = "it's \\ \\\\ !! $HOME\n\nend"
    [outcome] = lab.sparklab("node", "run", node, "--json", "--", f"cat <<'E'\n{text}\nE").json
    assert outcome["stdout"] == text + "\n"

    lab.sparklab("node", "remove", node, "--yes")
    assert node.run(look).stdout == before


@pytest.mark.parametrize("damage, cause", [
    (f"echo PubkeyAuthentication no >{SITE}", f"`PubkeyAuthentication no` in {SITE}"),
    (f"echo AuthorizedKeysFile none >{SITE}", f"`AuthorizedKeysFile none` in {SITE}"),
    (f"echo 'AllowUsers admin@*' >{SITE}", f"`AllowUsers admin@*` in {SITE}"),
    ("chmod o+w /home/admin && echo 'admin ALL=NOPASSWD: ALL' >/etc/sudoers.d/admin",
     "others may write to /home/admin"),
], ids=["no keys", "no file", "only some origins", "open home"])
def test_a_host_that_refuses_sparklabs_key_is_told_why_and_keeps_no_way_in(lab, damage, cause):
    node = lab.nodes[1]
    node.run(f"rm -f /etc/sudoers.d/admin {SITE} && {damage}")
    node.restart("sshd")
    before = node.run(WAYS_IN).stdout
    assert cause in " ".join(enroll_with_password(lab, node, expect=1).split())
    assert node.run(WAYS_IN).stdout == before and state(lab, node) == "new"


def test_enrolment_waits_while_sshd_hangs_up(lab):
    """sshd drops a connection under MaxStartups as it does under PerSourcePenalties, which older ones lack."""
    node = lab.nodes[1]
    node.run(f"chmod o-w /home/admin && rm -f /etc/sudoers.d/admin && echo MaxStartups 1 >{SITE}")
    node.restart("sshd")
    hold = f"exec 3</dev/tcp/{node.address}/22 && read -r _ <&3 && touch /tmp/held && exec sleep infinity"
    with lab.ctl.spawn(hold):
        wait_until(lambda: lab.ctl.exists("/tmp/held"), what="the connection")
        converse(lab, ["node", "enroll", node, "--ssh-user", "admin", "--accept-new"],
                 [("hangs up", lambda _: (node.run(f"rm {SITE}"), node.restart("sshd"))),
                  ("assword", lab.info["admin"]["password"])])
    assert state(lab, node) == "ready"


@pytest.fixture(scope="module")
def node(lab, ada):
    """The last node is refused for its fstab, and then enrolled while apt is busy."""
    node = lab.nodes[2]
    node.write("/etc/fstab", "# old\n198.18.0.99:/home /lab/home/ nfs defaults 0 0\n")
    before = node.run(WAYS_IN).stdout
    assert "line 2 of /etc/fstab" in enroll(lab, [node], expect=1).stdout
    assert node.run(WAYS_IN).stdout == before
    node.write("/etc/fstab", "198.18.0.99:/home /lab/home nfs noauto 0 0\n")

    # The real apt, with a repository of one package. Whoever holds the lock lets go once apt has met it.
    node.run("""dpkg -r --force-depends uidmap && mkdir -p /srv/repo/p/DEBIAN && cd /srv/repo &&
        printf 'Package: uidmap\\nVersion: 99\\nArchitecture: all\\nMaintainer: x\\nDescription: x\\n' |
        tee p/DEBIAN/control &&
        dpkg-deb -b p p.deb && (cat p/DEBIAN/control; echo Filename: ./p.deb; echo Size: $(wc -c <p.deb);
        echo SHA256: $(sha256sum <p.deb | cut -c-64)) >Packages &&
        rm -rf /etc/apt/sources.list.d /etc/apt/apt.conf.d/* /var/lib/apt/lists/* &&
        echo 'deb [trusted=yes] file:/srv/repo ./' >/etc/apt/sources.list &&
        dpkg-divert --quiet --rename /usr/bin/apt-get""")
    node.write("/usr/bin/apt-get", '#!/bin/sh\napt-get.distrib "$@" && exit\n'
               '[ "$1" != update ] || touch /tmp/met\nexit 100\n', 0o755)
    holder = node.spawn(["python3", "-c", "import fcntl, os, time\nlock = open('/var/lib/apt/lists/lock', 'w')\n"
                         "fcntl.lockf(lock, fcntl.LOCK_EX)\nopen('/tmp/held', 'w')\n"
                         "while not os.path.exists('/tmp/met'): time.sleep(0.05)"])
    wait_until(lambda: node.exists("/tmp/held"), what="the lock")
    enroll(lab, [node])
    holder.wait()
    return node


def test_enrolment_waits_for_apts_lock(node):
    assert node.exists("/tmp/met") and node.run("dpkg-query -W uidmap").stdout.split() == ["uidmap", "99"]


@contextlib.contextmanager
def changed(lab, node, files):
    before = {path: node.read(path) if node.exists(path) else "" for path in files}
    try:
        for path, text in files.items():
            node.write(path, f"{text}\n{before[path]}")
        node.restart("sshd")
        yield
    finally:
        for path, text in before.items():
            node.write(path, text)
        node.restart("sshd")


ACCOUNT = "/etc/pam.d/common-account"


@pytest.mark.parametrize("files, cause", [
    ({SITE: "AllowUsers admin@198.18.*"}, f"`AllowUsers admin@198.18.*` in {SITE}"),
    ({SITE: "DenyGroups lab-*"}, f"`DenyGroups lab-*` in {SITE}"),
    ({ACCOUNT: "account required pam_access.so", "/etc/security/access.conf": "-:ALL EXCEPT root (sudo):ALL"},
     "`-:ALL EXCEPT root (sudo):ALL` in /etc/security/access.conf"),
    ({ACCOUNT: "account requisite pam_succeed_if.so quiet user ingroup sudo:root"}, f"sudo:root` in {ACCOUNT}"),
    ({ACCOUNT: "account required pam_listfile.so item=user sense=allow onerr=fail file=/etc/staff",
      "/etc/staff": "root\nadmin"}, f"file=/etc/staff` in {ACCOUNT}"),
], ids=["from where", "denied", "pam_access", "pam_succeed_if", "pam_listfile"])
def test_a_node_that_no_user_can_log_in_to_is_not_ready(lab, node, ada, files, cause):
    with changed(lab, node, files):
        assert cause in lab.sparklab("apply", node, "--json", expect=3).json["hosts"][0]["detail"]
        assert not ada.can_log_in(node) and state(lab, node) != "ready"


def test_those_whom_a_setting_keeps_out_are_named_once_and_by_doctor(lab, node, ada):
    access = {ACCOUNT: "account required pam_access.so",
              "/etc/security/access.conf": "+:root admin (lab-users):ALL\n-:ALL:ALL"}
    with changed(lab, node, {SITE: "PasswordAuthentication no", **access, "/etc/fstab": "a:/b /lab/share/x nfs"}):
        lab.sparklab("user", "add", "bob")
        said = lab.sparklab("user", "passwd", "bob", input="plum-kettle-42\n")
        warning = f"bob cannot log in over SSH, because of `PasswordAuthentication no` in {SITE}"
        assert warning in " ".join((said.stdout + said.stderr).split())
        again = lab.sparklab("apply", node)
        assert "bob" not in again.stdout + again.stderr
        assert ada.can_log_in(node) and state(lab, node) == "ready"

        checkup = Checkup(lab, node)
        assert checkup.status(node, "logins") == "warn" and warning in checkup.detail(node, "logins")
        assert "line 1 of /etc/fstab" in checkup.detail(node, "fstab")
