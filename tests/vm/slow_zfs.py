"""A server on OpenZFS, with a dataset for each home and export."""

import pytest

from support import ROOT, add_export, directory_person, wait_until
from support.first_steps import FIRST_CONTACT, add_hosts, use_directory
from support.health import Checkup, broken, samples, settings
from support.snapshots import contents, listed, restore, take, timer
from support.sssd import use_node_account
from support.terms import write_term
from vmlab import zfs
from vmlab.steps import add_people, as_user, end_jobs, person_with_note, reads_note, unmount_all

MIB = 1 << 20
FULL = "Disk quota exceeded"
# Kills the work once before each different change that it asks of ZFS, and once after each mount.
KILLER = """#!/bin/sh
once() { grep -qxF "$*" /run/killed || { echo "$*" >>/run/killed; kill -KILL 0; }; }
case $1 in create | set | mount | destroy) once "$*" ;; esac
/tmp/zfs "$@" || exit
case $1 in mount) once "after $*" ;; esac
"""


@pytest.fixture(scope="module")
def running_lab(stock_vm_lab):
    """The person "plain" got a home while the server had no quota backend."""
    lab = stock_vm_lab
    zfs.install(lab.server)
    lab.sparklab("init")
    use_directory(lab)
    use_node_account(lab)
    add_hosts(lab)
    assert lab.sparklab("server", "show", "store", "--json").json["quota_backend"] == "zfs"
    lab.sparklab("server", "set", "store", "--quota-backend", "none")
    lab.plain = person_with_note(lab, "plain")
    assert zfs.datasets(lab.server) == {}
    lab.sparklab("server", "set", "store", "--quota-backend", "zfs", "--strict")
    return lab


@pytest.fixture(scope="module")
def lab(running_lab):
    return running_lab


@pytest.fixture
def fill_disk(lab):
    yield lambda path, mib: lab.server.run(f"zfs create -o reservation={mib}M tank/ballast")
    lab.server.run("zfs destroy tank/ballast", check=False)


def on_node(person, script, node=0):
    """Quicker than a login."""
    command = [*as_user(person).split(), "bash", "-ec", f"cd {person.home}; {script}"]
    return person.lab.nodes[node].run(command, check=False)


def fill(person, path, mib):
    """ZFS counts what it has written out, so each MiB is."""
    return on_node(person, f"for n in $(seq {mib}); do dd if=/dev/urandom of={path}.$n bs=1M count=1 conv=fsync; done")


def settle(lab):
    lab.server.run("zpool sync")


def rename(person, login):
    person.lab.directory.rename(person.login, login)
    person.login = login


def test_a_plain_folder_stays_as_it_is_and_gets_copies(lab):
    plain = lab.plain
    assert reads_note(plain, lab.nodes[0]) and not zfs.dataset_at(lab.server, plain.stored_home)
    said = lab.sparklab("quota", "set", plain, "1G")
    assert f"no datasets: {plain.stored_home}" in said.stdout + said.stderr
    take(lab, "--home", plain)
    on_node(plain, "rm note").expect(0)
    restore(lab, plain, "note")
    assert lab.server.read(f"{plain.stored_home}/note") == "kept\n"
    lab.sparklab("quota", "set", plain, "default")


def test_each_home_and_export_is_a_dataset(lab):
    zoe = person_with_note(lab, "zoe")
    share = add_export(lab, "corpus", "--user", zoe, "--rw")
    assert reads_note(zoe, lab.nodes[1])
    on_node(zoe, f"test -f .profile; ln -s note a; mv a b; cat {share}/data; echo new >{share}/new").expect(0)
    for path in zoe.stored_home, f"{ROOT}/share/corpus":
        dataset = zfs.dataset_at(lab.server, path)
        assert lab.server.run(f"zfs get -Ho value acltype,xattr,sharenfs {dataset}").lines == ["posix", "sa", "off"]
        rules = [line for line in lab.server.read("/var/lib/nfs/etab").splitlines() if line.startswith(f"{path}\t")]
        assert rules and all("fsid=" in rule and "sec=krb5" in rule and "no_subtree" not in rule for rule in rules)
    assert {host["result"] for host in lab.sparklab("apply", "--json").json["hosts"]} == {"unchanged"}
    with settings(lab, {"doctor.timeout": "60"}):
        checkup = Checkup(lab, "store")
    assert [checkup.status("store", check) for check in ("space", "quotas", "foreign-exports")] == ["ok"] * 3


def test_a_job_goes_on_when_the_server_forgets_its_files(lab):
    """Under subtree_check, ZFS takes only the handles of files that the kernel remembers."""
    jo, = add_people(lab, "joanna")
    script = """mkdir deep; cd deep; echo zero >closed; cat closed; exec 3>>open; echo one >&3; touch ready
        until test -e /run/forgotten; do sleep .2; done
        echo two >&3; sync /dev/fd/3; echo more >>closed; mv closed moved; cat open moved"""
    with lab.nodes[0].spawn([*as_user(jo).split(), "bash", "-ec", f"cd {jo.home}; {script}"]) as job:
        wait_until(lambda: lab.server.exists(f"{jo.stored_home}/deep/ready"))
        lab.server.run("zpool sync && echo 2 >/proc/sys/vm/drop_caches")
        lab.nodes[0].run("touch /run/forgotten")
        assert job.wait().expect(0).lines == ["zero", "one", "two", "zero", "more"]


def test_a_node_of_ones_own_gets_only_that_home(lab):
    olga, other = add_people(lab, "olga", "otto")
    node = lab.nodes[1]
    lab.sparklab("node", "assign", node, olga, "--yes", "--strict")
    try:
        olga.ssh(node, "echo mine >note").expect(0)
        assert not node.run(f"mount -o sec=krb5 {lab.server.storage_address}:{other.stored_home} /mnt", check=False).ok
    finally:
        lab.sparklab("node", "release", node, "--yes", "--strict")
    assert on_node(olga, "cat note").lines == ["mine"]


def test_quotas_hold_and_leave_snapshots_out(lab):
    quinn, = add_people(lab, "quinn", options=["--quota", "6M"])
    assert on_node(quinn, "df -B1 --output=size .").lines[-1].strip() == str(6 * MIB)
    fill(quinn, "first", 4).expect(0)
    take(lab, "--home", quinn)
    on_node(quinn, "rm first.*").expect(0)
    settle(lab)
    fill(quinn, "second", 4).expect(0)
    assert FULL in fill(quinn, "third", 8).stderr

    rows = {row["name"]: row for row in lab.sparklab("quota", "report", "--json").json}
    assert 5 * MIB < rows["quinn"]["used_bytes"] < 9 * MIB and 5 < rows["quinn"]["used_files"] < 30
    assert rows["store"]["quota_bytes"] > rows["store"]["used_bytes"] > 9 * MIB
    assert rows["quinn"]["used_bytes"] in samples(lab.sparklab("metrics").stdout).values()

    # A dataset that is full takes no chown.
    lab.sparklab("quota", "set", quinn, "2M", "--files", "3", "--strict")
    assert FULL in lab.server.run(["chmod", "700", quinn.stored_home], check=False).stderr
    lab.sparklab("user", "suspend", quinn, "--yes", "--strict")
    assert lab.server.run(["stat", "-c", "%u", quinn.stored_home]).lines == ["0"]
    lab.sparklab("user", "resume", quinn, "--strict")
    assert FULL in fill(quinn, "fourth", 2).stderr
    on_node(quinn, "rm second.* third.*").expect(0)

    lab.sparklab("quota", "set", quinn, "none", "--files", "20", "--strict")
    assert FULL in on_node(quinn, "for n in $(seq 300); do touch f$n; sleep .05; done").stderr


def test_each_hand_in_has_a_quota(lab):
    holly, harry, _ = (directory_person(lab, login) for login in ("holly", "harry", "hilda"))
    term = write_term(lab, {"db100": {"roster": ["holly", "harry"], "staff": "hilda"}}, name="zterm")
    lab.sparklab("term", "onboard", term, "--strict")
    lab.sparklab("quota", "set", "--export", "db100", "--hand-ins", "2M", "--strict")
    place = "/lab/share/db100/hand-in"
    fill(holly, f"{place}/holly/work", 3)
    settle(lab)
    assert FULL in fill(holly, f"{place}/holly/more", 1).stderr
    fill(harry, f"{place}/harry/work", 1).expect(0)
    assert not on_node(harry, f"cat {place}/holly/work.1").ok
    assert lab.sparklab("apply", "store", "--json").json["hosts"][0]["result"] == "unchanged"


@pytest.mark.parametrize("is_closed", [True, False], ids=["guarded", "even_unguarded"])
def test_no_node_reads_a_snapshot(lab, is_closed):
    sam = person_with_note(lab, "sam" if is_closed else "sue")
    take(lab, "--home", sam)
    stored, = (row["path"] for row in listed(lab, "--home", sam))
    inside = stored.removeprefix(f"{sam.stored_home}/")
    guard = "systemctl kill --signal {} sparklab-guard".format
    fault = "true" if is_closed else f"{guard('STOP')}; chmod 777 {sam.stored_home}/.zfs"
    with broken(lab.server, fault, guard("CONT")):
        assert on_node(sam, "ls .zfs/snapshot").ok != is_closed
        assert "kept" not in on_node(sam, f"cat {inside}/note").stdout
        # Now it is mounted on the server too.
        assert lab.server.read(f"{stored}/note") == "kept\n"
        assert "kept" not in on_node(sam, f"cat {inside}/note", node=1).stdout
    lab.server.run(["umount", "--lazy", stored])
    wait_until(lambda: lab.server.run(["stat", "-c", "%a", f"{sam.stored_home}/.zfs"]).lines == ["0"])


def test_only_what_has_changed_gets_a_snapshot_and_all_at_once(lab):
    people = add_people(lab, "una", "uma", "uli")
    timer(lab.server)
    for person in people[:2]:
        lab.server.write(f"{person.stored_home}/new", "not on disk yet")
    timer(lab.server)
    found = [lab.server.run(f"zfs list -Ho createtxg -t snapshot {person.stored_home}").lines for person in people]
    assert found[0] == found[1] and len(found[0]) == 2 and found[2] == found[0][:1]


def test_nothing_goes_into_or_out_of_a_dataset_that_is_away(lab):
    ada = person_with_note(lab, "ada")
    add_export(lab, "away", "--user", ada, "--rw")
    stored = f"{ROOT}/share/away"
    for node in lab.nodes:
        end_jobs(lab)
        unmount_all(node)
    for path in ada.stored_home, stored:
        wait_until(lambda: lab.server.run(f"exportfs -f; zfs unmount {path}", check=False).ok)
        assert "not permitted" in lab.server.run(["touch", f"{path}/stray"], check=False).stderr
    assert not on_node(ada, "touch stray").ok
    assert not lab.nodes[0].run([*as_user(ada).split(), "timeout", "20", "ls", "/lab/share/away/"], check=False).ok
    assert "is not mounted" in timer(lab.server, check=False).stderr
    with settings(lab, {"doctor.timeout": "60"}):
        assert "is not mounted" in Checkup(lab, "store").detail("store", "space")

    before = zfs.datasets(lab.server)
    # As with a pool that is missing, nothing can mount it.
    with broken(lab.server, "zfs set canmount=noauto tank/lab/sparklab/export-away",
                "zfs set canmount=on tank/lab/sparklab/export-away"):
        assert f"{stored} is not mounted" in lab.sparklab("apply", "store", "--json", expect=3).stdout
    lab.sparklab("apply", "store")
    assert zfs.datasets(lab.server) == before
    wait_until(lambda: on_node(ada, "cat note /lab/share/away/data").lines == ["kept", "away"], timeout=120)


def test_logins_are_swapped_while_a_file_is_open(lab):
    kim, lee = add_people(lab, "kim", "lee")
    for person in kim, lee:
        on_node(person, f"echo {person.uid} >note").expect(0)
    take(lab, "--home", kim)
    with lab.server.spawn(f"exec 3<{kim.stored_home}/note; touch /run/opened; sleep 200"):
        wait_until(lambda: lab.server.exists("/run/opened"))
        for person, login in (kim, "between"), (lee, "kim"), (kim, "lee"):
            rename(person, login)
        lab.sparklab("sync", "--yes", "--strict")
    for person in kim, lee:
        assert person.ssh(lab.nodes[0], "cat note").lines == [str(person.uid)]
    assert len(listed(lab, "--home", "lee")) >= 1
    assert lab.server.run(f"ls -A {ROOT}/home | grep sparklab", check=False).lines == []


def test_a_home_outlives_a_kill_at_each_step_of_its_life(lab):
    server = lab.server

    def insist(*words):
        kills = len(server.read("/run/killed").splitlines())
        for tries in range(20):
            if lab.sparklab(*words, expect=(0, 1, 3), timeout=300).ok:
                assert tries and len(server.read("/run/killed").splitlines()) > kills
                server.run(": >/run/killed")
                return
        lab.sparklab(*words)

    others = zfs.datasets(server)
    server.write("/tmp/killer", KILLER, 0o755)
    with broken(server, "cp /usr/sbin/zfs /tmp && touch /run/killed && mount --bind /tmp/killer /usr/sbin/zfs",
                "umount -l /usr/sbin/zfs"):
        max_ = directory_person(lab, "max")
        lab.sparklab("user", "add", max_, "--no-apply")
        insist("apply", "store")
        server.run(f"cd {max_.stored_home} && test -f .profile && install -Do {max_.uid} .profile deep/note")
        files = contents(server, max_.stored_home)
        take(lab, "--home", max_)

        rename(max_, "maxine")
        lab.sparklab("sync", "--no-apply")
        insist("apply", "store")
        assert contents(server, max_.stored_home) == files

        lab.sparklab("user", "remove", max_, "--yes")
        insist("user", "archive", max_, "--yes")
        assert not server.exists(max_.stored_home)
        insist("user", "restore", max_)
        assert contents(server, max_.stored_home) == files and zfs.dataset_at(server, max_.stored_home)
        insist("user", "purge", max_, "--yes")
    assert zfs.datasets(server) == others
    assert server.run(f"ls -A {ROOT}/home | grep -e sparklab -e max", check=False).lines == []


def test_a_hold_keeps_the_snapshots_of_an_archived_home_and_a_replica_is_left_alone(lab):
    hugo = person_with_note(lab, "hugo")
    dataset = zfs.dataset_at(lab.server, hugo.stored_home)
    take(lab, "--home", hugo)
    lab.server.run(f"zfs send -R $(zfs list -Ho name -t snapshot {dataset}) | zfs recv -u -x mountpoint tank/copy")
    lab.server.run(f"zfs snapshot {dataset}@own")
    on_node(hugo, "rm note").expect(0)
    for verb in "hold", "remove", "archive", "restore", "add":
        lab.sparklab("user", verb, hugo, "--yes")
    restore(lab, hugo, "note")
    assert reads_note(hugo, lab.nodes[0])
    for verb in "unhold", "remove", "purge":
        lab.sparklab("user", verb, hugo, "--yes")
    assert lab.server.run(f"zfs list -Ho name -t snapshot {dataset}").lines == [f"{dataset}@own"]
    lab.server.run(f"zfs destroy {dataset}@own")
    timer(lab.server)
    assert not [name for name in zfs.datasets(lab.server) if name.startswith(dataset)]
    assert len(lab.server.run("zfs list -H -t snapshot tank/copy").lines) == 1


def test_other_nfs_servers_get_no_datasets(lab):
    refused = lab.sparklab("server", "add", "other", "--address", "198.18.0.99", "--root", ROOT, "--backend", "ganesha",
                           "--quota-backend", "zfs", "--dry-run", expect=(1, 2, 4))
    assert "needs knfsd" in refused.stderr


@pytest.mark.spoils_lab
def test_a_home_moves_away_and_back(lab):
    mia = person_with_note(lab, "mia")
    files, dataset = contents(lab.server, mia.stored_home), zfs.dataset_at(lab.server, mia.stored_home)
    other = lab.nodes[1]
    lab.sparklab("server", "add", "second", "--address", other.address, "--root", ROOT, "--transport", "tcp",
                 "--target", f"{other.storage_address}/24", *FIRST_CONTACT, timeout=900)
    lab.sparklab("user", "move", mia, "--server", "second", "--yes", timeout=600)
    assert zfs.datasets(lab.server).get(dataset, "none") == "none" and contents(other, mia.stored_home) == files
    lab.sparklab("user", "move", mia, "--server", "store", "--yes", timeout=600)
    assert zfs.dataset_at(lab.server, mia.stored_home) and reads_note(mia, lab.nodes[0])
    lab.sparklab("server", "remove", "second", "--yes", timeout=600)


@pytest.mark.spoils_lab
def test_after_a_reboot_all_is_back_without_the_controller(lab):
    node = lab.nodes[0]
    lab.sparklab("server", "set", "store", "--transport", "tcp", "--yes")
    for each in lab.nodes:
        end_jobs(lab)
        unmount_all(each)
    rita = person_with_note(lab, "rita")
    take(lab, "--home", rita)
    script = """exec 3>>log; echo one >&3; sync log
        until test -e /run/rebooted; do sleep .5; done; cat note; echo two >&3; sync /dev/fd/3"""
    with node.spawn([*as_user(rita).split(), "bash", "-ec", f"cd {rita.home}; {script}"]) as job:
        wait_until(lambda: lab.server.run(f"cat {rita.stored_home}/log", check=False).lines == ["one"])
        lab.server.reboot()
        node.run("touch /run/rebooted")
        result = job.wait()
    # As the manual warns, only the file that was open has gone stale.
    assert result.lines == ["kept"] and not result.ok
    assert lab.server.run(["stat", "-c", "%a", f"{rita.stored_home}/.zfs"]).lines == ["0"]
    assert reads_note(rita, node)
    timer(lab.server)
    assert lab.sparklab("apply", "store", "--json").json["hosts"][0]["result"] == "unchanged"


# What every filesystem must show.
from vmlab.snapshots import *  # noqa: E402,F401,F403
from vmlab.deadlines import *  # noqa: E402,F401,F403
