"""What snapshots must show on every filesystem that has quotas. The importer has the fixtures."""

from support import ROOT, wait_until
from support.snapshots import contents, killed_runs, listed, restore, take

from .steps import add_people, as_user

MIB = 1 << 20


def hour_strikes(lab):
    lab.server.run("systemctl start sparklab-snapshot.service", timeout=300)


def free_mib(lab):
    return int(lab.server.run(f"sync; df -BM --output=avail {ROOT}").lines[-1].strip(" M"))


def test_a_deleted_folder_comes_back_whole_and_snapshots_cost_no_quota(lab):
    sana, = add_people(lab, "sana", options=["--quota", "10M"])
    node = lab.nodes[0]
    sana.ssh(node, "mkdir -p thesis/data && head -c 6M /dev/urandom >thesis/data/run && echo draft >thesis/text &&"
                   " ln thesis/data/run thesis/same && ln -s data thesis/link && chmod 640 thesis/text").expect(0)
    before = contents(lab.server, f"{sana.stored_home}/thesis")
    timers = lab.server.run("systemctl is-active sparklab-snapshot.timer sparklab-snapshot-room.timer")
    assert timers.lines == ["active"] * 2
    hour_strikes(lab)

    sana.ssh(node, "rm -rf thesis").expect(0)
    wait_until(lambda: sana.ssh(node, "dd if=/dev/urandom of=other bs=1M count=7 conv=fsync").ok)
    hour_strikes(lab)
    assert "quota" in restore(lab, "sana", "thesis", expect=1)["error"]["message"]
    names = lab.server.run(["ls", "-A", sana.stored_home]).lines
    assert "other" in names and not [name for name in names if "restore" in name or name == "thesis"]

    sana.ssh(node, "rm other").expect(0)
    wait_until(lambda: "error" not in restore(lab, "sana", "thesis", expect=None))
    assert contents(lab.server, f"{sana.stored_home}/thesis") == before
    edited = sana.ssh(lab.nodes[1], "cd thesis && mv link moved && echo more >>text && cat text").expect(0)
    assert edited.lines == ["draft", "more"]


def test_neither_a_classmate_nor_a_suspended_user_reads_a_snapshot(lab):
    silas, soren = add_people(lab, "silas", "soren")
    node = lab.nodes[0]
    silas.ssh(node, "echo private >note && chmod 644 note").expect(0)
    take(lab, "--home", "silas")
    path = listed(lab, "--home", "silas")[-1]["path"]
    assert lab.server.read(f"{path}/note") == "private\n"

    # Root on the node mounts all that the server shows, for each of them.
    source = node.run(f"findmnt -rn -t nfs4 -o SOURCE -T {silas.home}").lines[0].rsplit(":", 1)[0]
    node.run(f"mkdir -p /mnt/whole && mount -t nfs4 -o sec=krb5 {source}:/ /mnt/whole")

    def reads(person, file):
        return node.run(f"{as_user(person)} cat /mnt/whole{file}", check=False).ok

    try:
        assert reads(silas, f"{silas.stored_home}/note")
        assert not reads(soren, f"{path}/note") and not reads(silas, f"{path}/note")
        lab.sparklab("user", "suspend", "silas")
        assert not reads(silas, f"{path}/note")
    finally:
        node.run("umount /mnt/whole")


def test_a_kill_at_any_step_loses_nothing(lab):
    sunil, = add_people(lab, "sunil")
    home = sunil.stored_home
    sunil.ssh(lab.nodes[0], "rm .[a-z]*; mkdir work && echo kept >work/file").expect(0)
    project, moment = take(lab, "--home", "sunil")[0]["id"].split("-")
    work = contents(lab.server, f"{home}/work")
    kills = 0

    for verb in "take", "remove", "restore":
        extra = take(lab, "--home", "sunil")[0]["id"].split("-")[1]
        words = {"take": [], "remove": [extra], "restore": [moment, "work", "back", ""]}[verb]
        lab.server.run(f"date +%N >{home}/count")
        for is_killed in killed_runs(lab.server, verb, project, *words):
            kills += is_killed
            lab.server.run(f"cd {home} && date +%N >count && test ! -e back || {{ diff -r back work && rm -r back; }}")
        assert contents(lab.server, f"{home}/work") == work
        snapshots = listed(lab, "--home", "sunil")
        assert snapshots[0]["id"] == f"{project}-{moment}"
        assert all(contents(lab.server, f"{row['path']}/work") == work for row in snapshots)
    hour_strikes(lab)
    assert kills >= 10 and sorted(lab.server.run(["ls", "-A", home]).lines) == ["count", "work"]


def test_when_the_disk_fills_the_live_files_win(lab, fill_disk):
    saoirse, stellan = add_people(lab, "saoirse", "stellan")
    node, server = lab.nodes[0], lab.server
    server.run(f"head -c 200M /dev/urandom >{saoirse.stored_home}/old", timeout=600)
    stellan.ssh(node, "echo thesis >small").expect(0)
    before = free_mib(lab)
    hour_strikes(lab)
    assert free_mib(lab) > before - 20
    saoirse.ssh(node, "rm old").expect(0)
    stellan.ssh(node, "rm small").expect(0)

    ballast = f"{ROOT}/ballast"
    try:
        fill_disk(ballast, free_mib(lab) - 60)
        # Nothing but the server's own timer is at work.
        wait_until(lambda: free_mib(lab) > 200, timeout=240)
        server.run(f"head -c 100M /dev/urandom >{stellan.stored_home}/live && sync", timeout=600)
        assert restore(lab, "stellan", "small")["restored_to"] == "small"
        lab.sparklab("apply", server)
        assert "gave way: 1 of the home of saoirse" in " ".join(lab.sparklab("status", "--json").json["warnings"])
    finally:
        server.run(f"rm -f {ballast} {stellan.stored_home}/live")
