"""bench with real fio, iperf3 and Ganesha. This kernel has no NFS client, so a node's `mount` binds
the server's folder instead; tests/vm/test_health.py mounts over RDMA."""

import math
import re
import signal
import sys
from pathlib import Path

import pytest

from support import ROOT, configure, journal, local_person, run, set_up, wait_until
from support.health import STATE, assert_totals_are_fios, broken, rows, samples, unwritable, verdicts

FOLDER = f"{ROOT}/share/sparklab-bench"
SMALL = ["--jobs", "4", "--depth", "2", "--file-size", "1M", "--model-size", "2M"]
SWEEP = ["--tests", "sweep", "--workloads", "1M"]
MOUNT = """#!/bin/bash
[[ $* == *nfs4* ]] || exec /usr/bin/mount "$@"
echo "$*" >/run/mounted
exec /usr/bin/mount --bind /mnt/lab/share/sparklab-bench "${@: -1}"
"""
SLOW_FIO = """#!/bin/sh
job=/run/sparklab-bench/node/job.fio
grep -q runtime= $job && sed -i '1a rate_iops=2' $job
exec /usr/bin/fio "$@"
"""
# Copies the server's /srv to the node's /mnt with open_tree(2) and move_mount(2).
GRAFT = """
import ctypes, os, sys
libc = ctypes.CDLL(None)
server, node = (os.open(f"/proc/{pid}/ns/mnt", os.O_RDONLY) for pid in sys.argv[1:])
assert libc.setns(server, 0) == 0
tree = libc.syscall(428, -100, b"/srv", 1)
assert libc.setns(node, 0) == 0 and libc.syscall(429, tree, b"", -100, b"/mnt", 4) == 0
"""
THRESHOLDS = ["min_link", "min_read", "min_fairness", "max_median", "max_p99", "max_pause"]


def init_of(lab, host):
    return (Path(lab.work).parent / "hosts" / host.name / "init").read_text().split()[0]


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = set_up(make_module_lab(nodes=3, subnets=2))
    for node in lab.nodes:
        run([sys.executable, "-c", GRAFT, init_of(lab, lab.server), init_of(lab, node)])
        node.write("/usr/sbin/mount", MOUNT, 0o755)
    lab.ada = local_person(lab, "ada")
    return lab


@pytest.fixture(autouse=True)
def no_thresholds(lab):
    """This machine's speed must decide no test."""
    config = lab.ctl.read("/etc/sparklab/sparklab.conf").split("\n[bench]")[0]
    lab.ctl.write("/etc/sparklab/sparklab.conf",
                  config + "\n[bench]\n" + "".join(f"{name} = 0\n" for name in THRESHOLDS))


def bench(lab, hosts, *options, expect=0):
    return lab.sparklab("bench", hosts, *SMALL, "--seconds", "1", *options, "--json", expect=expect)


def has_fio(node):
    return node.run("pgrep -x fio", check=False).ok


def assert_nothing_is_left(lab):
    assert lab.sparklab("export", "list", "--json").json == []
    assert not lab.server.exists(FOLDER)
    assert "sparklab-bench" not in lab.server.read("/etc/ganesha/sparklab.conf")
    for host in lab.server, *lab.nodes:
        host.run("! pgrep -x 'fio|iperf3' && [ ! -e /run/sparklab-bench -a ! -e /scratch/.sparklab-bench ]")


def start_long_run(lab, *options):
    process = lab.ctl.spawn(lab.sparklab_argv("bench", "spark[01-02]", *SMALL, "--seconds", "600", *options))
    timed = "grep -qs runtime= /run/sparklab-bench/node/job.fio && pgrep -x fio"
    wait_until(lambda: not process.running or lab.nodes[0].run(timed, check=False).ok, 120)
    assert process.running, process.wait()
    return process


def end(lab, process, number):
    pid = lab.ctl.run("pgrep -nx sparklab").stdout.strip()
    lab.ctl.run(["kill", f"-{number}", pid])
    return process.wait()


def test_a_whole_run(lab):
    raw, sheet = lab.work / "raw", lab.work / "sheet.html"
    hook = "echo $SPARKLAB_SERVER $SPARKLAB_NODES >>hook.log"
    report = bench(lab, "spark[01-03]", "--workloads", "4k", "--raw", raw, "--html", sheet,
                   "--failover-hook", hook, "--mtbf", "300", "--checkpoint-size", "10G").json
    found = rows(report)
    assert list(found) == [
        "link", *(f"4k-{way}-{nodes}" for way in ("read", "write") for nodes in (1, 2, 3)),
        "model-local", "model-nfs", "model-all", "read-idle", "read-busy", "checkpoint", "failover",
    ]
    assert_totals_are_fios(report, raw)
    assert [node["jobs"] for node in found["4k-read-3"]["per_node"]] == [2, 1, 1]
    assert found["4k-read-1"]["jobs"] == found["4k-read-2"]["jobs"] == 4
    assert found["model-all"]["bytes"] == 3 * (2 << 20)
    assert len(found["link"]["per_node"]) == 3 and found["link"]["bytes_per_second"] > 0
    two = found["4k-read-2"]
    assert two["line_percent"] == pytest.approx(two["bytes_per_second"] * 8 / 2e10 * 100, abs=0.06)
    assert (lab.work / "hook.log").read_text() == "nfs1 spark[01-03] down\nnfs1 spark[01-03] up\n"
    assert "vers=4.1,proto=tcp,hard" in lab.nodes[1].read("/run/mounted")

    costs = report["checkpoint"]
    stall = (10 << 30) / found["checkpoint"]["bytes_per_second"]
    interval = math.sqrt(2 * stall * 100 * 3600)
    assert costs["stall_seconds"] == pytest.approx(stall, abs=0.01)
    assert costs["best_interval_seconds"] == pytest.approx(interval, abs=0.1)
    assert costs["lost_percent"] == pytest.approx(min(100, 200 * stall / interval), abs=0.001)

    html = sheet.read_text()
    assert html.count("<svg") == 5 and "Not measured here" in html
    assert not re.search(r"<script|src=|href=\"[^#]|url\(", html)
    assert_nothing_is_left(lab)
    actions = [entry["action"] for entry in journal(lab)]
    assert actions.count("export.grant-node") == actions.count("export.revoke-node") >= 3

    assert lab.sparklab("bench", "--show", "last", "--json").json == report
    assert "4K random read" in lab.sparklab("bench", "--show", report["id"], "--verbose").stdout
    assert len(lab.sparklab("bench", "--show", "last", "--csv").lines) == 1 + len(found)


def test_a_slow_node_is_named_and_compared_with_the_last_run(lab):
    options = ["--tests", "sweep", "--workloads", "4K", "--quick"]
    first = bench(lab, "spark[01-02]", *options).json
    configure(lab, {"bench.min_fairness": "50"})
    lab.nodes[1].write("/usr/sbin/fio", SLOW_FIO)
    with broken(lab.nodes[1], "chmod +x /usr/sbin/fio", "rm /usr/sbin/fio"):
        result = bench(lab, "spark[01-02]", *options, expect=3)
    second = result.json
    assert verdicts(second)["fairness"] == ("fail", ["spark02"]) and "fairness" in result.stderr
    assert second["compared_with"] == first["id"] and second["passed"] is False
    before, after = (rows(report)["4k-read-2"] for report in (first, second))
    change = 100 * (after["bytes_per_second"] / before["bytes_per_second"] - 1)
    assert after["change_percent"] == pytest.approx(change, abs=0.06)
    history = lab.sparklab("bench", "--history", "--json").json
    assert [(run["judged"], run["passed"]) for run in history[-2:]] == [(False, False), (True, False)]
    assert samples(lab.sparklab("metrics", "--offline").stdout)["last_bench_passed"] == 0


def test_thresholds_name_the_nodes_that_miss_them(lab):
    configure(lab, {"bench.line_rate": "10000000", "bench.min_link": "95", "bench.max_median": "1",
                    "bench.max_p99": "1000000000", "bench.max_drop": "100"})
    found = verdicts(bench(lab, "spark[02-03]", "--tests", "link,checkpoint", expect=3).json)
    assert found["link"] == ("fail", ["spark02", "spark03"])
    assert found["median"] == ("fail", ["spark02"])
    assert found["p99"] == ("ok", []) and found["change"] == ("skip", [])


def tool(host, name, text):
    """Puts a script in the way of a program, for the length of a block."""
    host.write(f"/run/{name}.sh", text, 0o755)
    return broken(host, f"cp /run/{name}.sh /usr/sbin/{name}", f"rm /usr/sbin/{name}")


def test_a_slow_read_and_a_drop_since_the_last_run_fail(lab):
    configure(lab, {"bench.line_rate": "1", "bench.min_read": "80"})
    assert bench(lab, "spark02", *SWEEP).json["passed"] is True
    assert lab.sparklab("bench", "--history", "--json").json[-1]["passed"]
    configure(lab, {"bench.line_rate": "100000", "bench.max_drop": "10"})
    with tool(lab.nodes[1], "fio", SLOW_FIO):
        found = verdicts(bench(lab, "spark02", *SWEEP, expect=3).json)
    assert found["read"] == ("fail", ["spark02"]) and found["change"] == ("fail", [])


def test_a_link_that_cannot_be_measured_is_no_pass(lab):
    configure(lab, {"bench.line_rate": "1", "bench.min_link": "95"})
    with tool(lab.nodes[1], "iperf3", """#!/bin/sh\necho '{"error": "timed out"}'\n"""):
        found = verdicts(bench(lab, "spark[01-02]", "--tests", "link", expect=3).json)
        stderr = bench(lab, "spark02", "--tests", "link", expect=1).stderr
    assert found == {"iperf3": ("fail", ["spark02"]), "link": ("skip", [])}
    assert "the test link cannot run" in stderr and "timed out" in stderr
    assert_nothing_is_left(lab)


def test_a_run_that_is_not_judged_has_not_passed(lab):
    result = bench(lab, "spark01", "--tests", "link")
    assert result.json["passed"] is None and "neither passed nor failed" in result.stderr
    assert "last_bench_passed" not in samples(lab.sparklab("metrics", "--offline").stdout)
    assert "ran unjudged" in lab.sparklab("status").stdout


def test_a_run_that_cannot_be_stored_is_still_reported(lab):
    with unwritable(lab, "bench_runs"):
        result = bench(lab, "spark01", "--tests", "link")
    assert rows(result.json)["link"]["bytes_per_second"] > 0 and "not stored" in result.stderr


@pytest.mark.parametrize("script, words", [("echo python3", "python3 on its GPU"),
                                           ("exit 9", "nvidia-smi fails")])
def test_a_gpu_that_is_not_known_to_be_idle_is_in_use(lab, script, words):
    with tool(lab.nodes[0], "nvidia-smi", f"#!/bin/sh\n{script}\n"):
        assert words in bench(lab, "spark01", *SWEEP, expect=4).stderr


def test_a_job_of_an_account_that_is_not_the_labs_is_use(lab):
    node = lab.nodes[0]
    with broken(node, "setsid -f setpriv --reuid 1500 sleep 600 &>/dev/null", "kill $(pgrep -U 1500)"):
        wait_until(lambda: node.run("pgrep -U 1500", check=False).ok)
        assert "spark01 (1500)" in bench(lab, "spark01", *SWEEP, expect=4).stderr


def test_a_node_in_use_is_refused_unless_forced(lab):
    lab.ada.start_job("spark03")
    try:
        before = journal(lab)
        assert "spark03 (ada)" in bench(lab, "spark[01-03]", *SWEEP, expect=4).stderr
        assert journal(lab) == before
        bench(lab, "spark03", "--tests", "model", "--force")
        assert lab.ada.has_job("spark03")
    finally:
        lab.nodes[2].run(f"kill $(pgrep -U {lab.ada.uid})")


def test_an_interrupt_removes_the_export_which_only_its_nodes_could_write(lab):
    with start_long_run(lab, *SWEEP) as process:
        share = "/sparklab/share/sparklab-bench"
        assert lab.nfs("spark01").can_list(f"198.19.1.241:{share}")
        assert not lab.nfs("spark03").can_list(f"198.19.1.241:{share}")
        assert "another benchmark" in bench(lab, "spark03", *SWEEP, expect=4).stderr
        result = end(lab, process, signal.SIGINT)
    assert result.status == 1 and "interrupted" in result.stderr and not result.stdout
    assert_nothing_is_left(lab)


def test_a_killed_run_ends_its_tools_and_is_cleaned_up_later(lab):
    with start_long_run(lab, *SWEEP) as process:
        end(lab, process, signal.SIGKILL)
    wait_until(lambda: not has_fio(lab.nodes[0]))
    assert "bench --clean" in lab.sparklab("status").stdout
    lab.server.write(f"{FOLDER}/notes", "not the benchmark's")
    assert "is kept" in lab.sparklab("bench", "--clean").stderr
    assert lab.server.run(["ls", "-A", FOLDER]).lines == ["notes"]
    lab.server.run(["rm", "-r", FOLDER])
    assert_nothing_is_left(lab)


def test_the_path_comes_back_up_after_an_interrupt(lab):
    log = lab.work / "path.log"
    with start_long_run(lab, "--tests", "failover", "--failover-hook", "echo >>path.log") as process:
        wait_until(log.exists)
        end(lab, process, signal.SIGTERM)
    assert log.read_text() == "down\nup\n"
    assert_nothing_is_left(lab)


def test_a_mount_or_a_hook_that_fails_is_reported_and_cleaned_up(lab):
    with broken(lab.nodes[1], "sed -i '1a echo Protocol error >&2; exit 32' /usr/sbin/mount",
                "sed -i 2d /usr/sbin/mount"):
        stderr = bench(lab, "spark[01-02]", *SWEEP, expect=1).stderr
    assert "spark02: cannot mount" in stderr and "Protocol error" in stderr
    stderr = bench(lab, "spark01", "--tests", "failover", "--failover-hook", "false", expect=1).stderr
    assert "hook failed at `down`" in stderr and "may still be down" in stderr
    assert_nothing_is_left(lab)
    assert "--force" in lab.sparklab("bench", "--clean", expect=1).stderr
    lab.sparklab("bench", "--clean", "--force")
    assert "bench --clean" not in lab.sparklab("status").stdout


def test_a_path_left_down_is_remembered_and_its_hook_is_kept_secret(lab):
    lab.file("switch", 'echo "$2" >>switch.log; [ "$2" = down ] || [ -e mended ]\n')
    failover = ["--tests", "failover", "--failover-hook", "sh switch community-s3cret"]
    assert "may still be down" in bench(lab, "spark01", *failover, expect=1).stderr
    assert "left a path down" in lab.sparklab("status").stdout
    assert lab.ctl.run(["grep", "-rl", "s3cret", STATE]).lines == [f"{STATE}/secrets/bench-hook"]
    lab.sparklab("bench", "--clean", expect=1)
    bench(lab, "spark01", "--tests", "link")
    assert "earlier failover" in bench(lab, "spark01", *failover, expect=4).stderr

    lab.file("mended", "")
    lab.sparklab("bench", "--clean")
    calls = (lab.work / "switch.log").read_text().split()
    assert calls.count("down") == 1 and calls[-1] == "up"
    assert "bench --clean" not in lab.sparklab("status").stdout
    assert not lab.ctl.exists(f"{STATE}/secrets/bench-hook")


def test_after_a_kill_the_hook_runs_only_in_its_own_folder(lab):
    folder = lab.work / "hooks"
    folder.mkdir()
    argv = lab.sparklab_argv("bench", "spark01", *SMALL, "--seconds", "600", "--tests", "failover",
                             "--failover-hook", "echo >>killed.log")
    with lab.ctl.spawn([folder if word == lab.work else word for word in argv]) as process:
        wait_until((folder / "killed.log").exists, 120)
        end(lab, process, signal.SIGKILL)
    folder.rename(lab.work / "moved")
    lab.sparklab("bench", "--clean", expect=1)
    assert not (lab.work / "killed.log").exists()
    (lab.work / "moved").rename(folder)
    lab.sparklab("bench", "--clean")
    assert (folder / "killed.log").read_text() == "down\nup\n"


def test_a_node_that_is_silent_at_the_end_is_cleaned_later(lab):
    node = lab.nodes[1]
    with start_long_run(lab, *SWEEP) as process:
        end(lab, process, signal.SIGKILL)
    node.write("/scratch/.sparklab-bench/bench-model", "weights")
    node.stop("sshd")
    try:
        assert "/scratch/.sparklab-bench" in lab.sparklab("bench", "--clean", expect=1).stderr
    finally:
        node.start("sshd")
    assert "spark02: a benchmark may have left files" in lab.sparklab("status", expect=(0, 3)).stdout
    lab.sparklab("bench", "--clean")
    assert_nothing_is_left(lab)
    assert "bench --clean" not in lab.sparklab("status", expect=(0, 3)).stdout


@pytest.mark.parametrize("arguments, status, words", [
    ([], 2, "give the nodes"),
    (["spark01", "--history"], 2, "give the nodes"),
    (["spark07"], 2, "spark07"),
    (["spark01", "--tests", "swep"], 2, "swep"),
    (["spark01", "--tests", "failover"], 2, "--failover-hook"),
    (["spark01", "--seconds", "0"], 2, "seconds"),
    (["spark01", "--file-size", "12"], 2, "--file-size"),
    (["spark01", "--html", "/no/such/sheet.html"], 2, "/no/such"),
    (["spark01", "--file-size", "900T"], 4, "free on nfs1"),
    (["--show", "999"], 2, "no such run"),
])
def test_bad_input_changes_nothing(lab, arguments, status, words):
    assert words in lab.sparklab("bench", *arguments, expect=status).stderr
    assert not lab.server.exists(FOLDER)
