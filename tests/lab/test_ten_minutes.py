"""The ten-minute guide, and what people and their tools then find in that lab."""

import re

import pytest
from support import guide, published

WELCOME = "/etc/sparklab-node/welcome"


@pytest.fixture(scope="module")
def lab(make_module_lab):
    return make_module_lab(nodes=2)


@pytest.fixture(scope="module")
def ada(lab):
    return guide.follow(lab)


def login_message(lab, login, node, key=None):
    """What a login on a terminal shows, by label."""
    argv = lab.ssh_argv(login, node, key=key)[:-1]
    shown = lab.ctl.run([argv[0], "-tt", *argv[1:]], input="exit\n").stdout.replace("\r", "")
    rows = re.findall(r"^  (Home|Shares|Scratch|Access) +(.*(?:\n {11}/.*)*)", shown, re.MULTILINE)
    return {label: re.sub(r"\n +", "; ", text) for label, text in rows}


def test_the_guide_leads_to_a_lab_that_works(lab, ada):
    assert ada.can_log_in(lab.nodes[0]) and not lab.nfs(lab.nodes[0], ada.uid + 1).can_list(ada.home)


def test_ssh_reaches_the_hosts_by_name_and_knows_their_keys(lab, ada):
    for format in ("ssh-config", "known-hosts"):
        lab.sparklab("inventory", "--format", format, "--output", format)
    ssh = ["ssh", "-F", lab.work / "ssh-config", "-o", f"UserKnownHostsFile={lab.work}/known-hosts",
           "-o", "StrictHostKeyChecking=yes", "-o", "BatchMode=yes"]
    assert lab.ctl.run([*ssh, "spark2", "echo $USER@$(hostname)"]).lines == [f"admin@{lab.nodes[1]}"]


def test_a_login_says_where_things_are_and_when_access_ends(lab, ada):
    first, second = lab.nodes
    for words in ("config set lab.timezone Asia/Tokyo", "export add notes", "export add secret",
                  "export grant notes --user ada --rw", "export grant secret --user bob",
                  "group add cs101 --pool teaching", "group add-member cs101 ada --until 2099-03-19",
                  "node set spark1 --pool teaching"):
        lab.sparklab(*words.split(), "--no-apply")
    lab.sparklab("apply")
    # Nodes of this lab mount nothing, so a small filesystem stands in for the home and its quota.
    first.run(f"mkdir -p {ada.home} && mount -t tmpfs -o size=4M,uid={ada.uid} home {ada.home}"
              f" && head -c 3M /dev/zero >{ada.home}/data")

    message = login_message(lab, "ada", first, ada.key)
    assert message["Home"] == "/lab/home/ada (75% full, 1.0M free of 4.0M)"
    assert message["Shares"] == "/lab/share/imagenet (read only); /lab/share/notes (read and write)"
    assert message["Scratch"].startswith("/scratch/ada ")
    assert re.fullmatch(r"on this machine until 2099-03-19 23:59 JST \(\d+ days left\)", message["Access"])
    stranger = f"setpriv --reuid {ada.uid + 1} --regid {ada.uid + 1} --clear-groups"
    end = "4077615600"
    assert first.run(f"grep -rl {end} /etc/sparklab-node").lines
    assert not first.run(f"{stranger} grep -rs {end} /etc/sparklab-node /etc/sparklab-node/ends/{ada.uid}",
                         check=False).stdout
    elsewhere = login_message(lab, "ada", second, ada.key)
    assert (elsewhere["Home"], elsewhere["Access"]) == ("/lab/home/ada (cannot be reached)", "no end date")

    lab.sparklab("node", "assign", "spark2", "ada", "--until", "2098-01-31")
    assert "until 2098-01-31 23:59 JST" in ada.ssh(second, WELCOME).stdout

    assert login_message(lab, "admin", first) == {}
    assert ada.ssh(first, "bash -lc 'echo copied'").lines == ["copied"]
    first.write(f"{ada.home}/.hushlogin", "")
    assert login_message(lab, "ada", first, ada.key) == {}
    assert "% full" in ada.ssh(first, WELCOME).stdout


def test_the_message_does_not_wait_for_a_home_that_never_answers(lab, ada):
    # Nobody serves this FUSE mount, so whatever looks at it waits, as with a dead NFS server.
    shell = f"PWD={ada.home}; . /etc/profile.d/sparklab.sh"
    shown = lab.nodes[1].run(f"""
        mknod /run/fuse c 10 229 && exec 3<>/run/fuse && mkdir -p {ada.home} &&
        mount -ci -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0,allow_other dead {ada.home} &&
        script -qec "setpriv --reuid ada --regid {ada.uid} --init-groups bash --norc -ic '{shell}'" /dev/null
        umount -cl {ada.home}""", timeout=120).stdout
    assert "the server does not answer" in shown and "/scratch/ada" in shown


def test_the_end_of_a_term_and_of_an_account_are_shown(lab, ada):
    lab.file("c0.txt", "ada\n")
    lab.file("t0.ini", "[term]\nname = t0\nstart = 2020-01-01\nend = 2097-05-06\n"
                       "[course c0]\nroster = c0.txt\npools = c0\n")
    lab.sparklab("config", "set", "lab.timezone", "Asia/Tokyo", "--no-apply")
    lab.sparklab("node", "set", "spark1", "--pool", "c0", "--no-apply")
    lab.sparklab("term", "onboard", "t0.ini")
    assert "until 2097-05-06 23:59" in ada.ssh(lab.nodes[0], WELCOME).stdout
    lab.sparklab("user", "set", "ada", "--until", "2096-02-03")
    assert "until 2096-02-03 23:59" in ada.ssh(lab.nodes[0], WELCOME).stdout


def test_no_field_of_an_answer_has_gone(lab, ada, helps):
    published.check("fields", published.fields(lab, helps))
