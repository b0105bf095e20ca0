"""top and node free. A script stands in for nvidia-smi, and answers as a GB10's does."""

import json

import pytest

from support import local_person, set_up, wait_until
from support.traces import ssh_logins

NVIDIA_SMI = """#!/bin/sh
case "$*" in
*compute-apps*) cat /run/gpu-list ;;
*) echo "[N/A], $(test -s /run/gpu-list && echo 93 || echo 0)" ;;
esac
"""


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = set_up(make_module_lab(nodes=3))
    for node in lab.nodes:
        node.write("/usr/bin/nvidia-smi", NVIDIA_SMI, 0o755)
        node.write("/run/gpu-list", "")
    return lab


def by_node(rows):
    return {row["node"]: row for row in rows}


def start_job(node, uid):
    job = f"setpriv --reuid {uid} --regid {uid} --clear-groups sleep 600"
    return int(node.run(f"{job} >/dev/null 2>&1 & echo $!").stdout)


def test_it_shows_people_with_their_containers_and_names_the_free_nodes(lab):
    ada, bob = (local_person(lab, login) for login in ("ada", "bob"))
    first, second, third = lab.nodes
    in_container = int(next(line for line in first.read("/etc/subuid").splitlines()
                            if line.split(":")[0] in ("ada", str(ada.uid))).split(":")[1]) + 33
    jobs = [(first, start_job(first, in_container)), (second, start_job(second, bob.uid))]
    first.write("/run/gpu-list", f"{jobs[0][1]}, 2048\n")
    wait_until(lambda: all("sleep" in node.read(f"/proc/{pid}/comm") for node, pid in jobs))

    rows = by_node(lab.sparklab("top", "--json").json)
    assert [(row["state"], row["gpu_percent"]) for row in rows.values()] == [("busy", 93), ("busy", 0), ("idle", 0)]
    assert [(user["login"], user["gpu_bytes"]) for user in rows[first.name]["users"]] == [("ada", 2 << 30)]
    assert [user["login"] for user in rows[second.name]["users"]] == ["bob"] and rows[third.name]["available_bytes"] > 0
    assert "ada(2G+" in lab.sparklab("top").stdout

    assert list(by_node(lab.sparklab("node", "free", "--user", "ada", "--json").json)) == [third.name, second.name]
    lab.sparklab("node", "free", "--count", "3", expect=4)
    third.run("rm /run/gpu-list")
    assert list(by_node(lab.sparklab("node", "free", "--json").json)) == [second.name]
    third.write("/run/gpu-list", "")
    lab.sparklab("user", "suspend", "ada")
    assert lab.sparklab("node", "free", "--user", "ada", "--json", expect=4).json == []
    first.write("/run/gpu-list", "")
    second.run(["kill", str(jobs[1][1])])


def test_watching_keeps_its_connections_and_tells_frozen_from_off(lab):
    first, second, third = lab.nodes
    lab.sparklab("config", "set", "ssh.timeout", "8")
    frames = lab.work / "frames"
    frames.touch()

    def states():
        lines = frames.read_text().split("\n")[:-1]
        return [row["state"] for row in json.loads(lines[-1])] if lines else None

    logins = ssh_logins(first)
    with lab.ctl.spawn(["sh", "-c", f'exec "$@" >{frames}', "-", *lab.sparklab_argv("top", "--watch", "--json")]):
        wait_until(lambda: frames.read_text().count("\n") >= 2)
        assert ssh_logins(first) == logins + 1
        second.run("pkill -STOP -x 'sshd|perl'")
        wait_until(lambda: states()[1] == "frozen")
        third.stop()
        assert [row["state"] for row in lab.sparklab("top", "--json").json] == ["idle", "frozen", "off"]
        second.run("pkill -CONT -x 'sshd|perl'")
        wait_until(lambda: states() == ["idle", "idle", "off"], timeout=120)
