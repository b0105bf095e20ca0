"""Who did: collecting from real sshd, PAM, sudo and rsyslog, through whatever befalls a host."""

import csv
import io
import json
import re
import shlex
import time

import pytest
from support import wait_until
from support.audit import HOSTILE, SPOOL, database, events, gaps, moment, pick, spool_line, trace
from support.first_steps import ROOT, add_export, enroll, set_up
from support.people import local_person

AUTH_LOG = "/var/log/auth.log"
# OpenSSH's client will not send an odd name.
TRY_LOGINS = """
import contextlib, sys, paramiko
for name in sys.argv[2:]:
    with paramiko.Transport((sys.argv[1], 22)) as ssh, contextlib.suppress(paramiko.AuthenticationException):
        ssh.start_client()
        ssh.auth_none(name)
"""


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab(nodes=2)
    for host in lab.ctl, lab.server, *lab.nodes:
        host.start("syslog")
        host.restart("sshd")
    lab.state = lab.work / "state"
    lab.sparklab("init", "--state-dir", lab.state)
    set_up(lab, pools=["default", "private"])
    lab.ada = local_person(lab, "ada", "--no-apply")
    add_export(lab, "scans", "--user", "ada")
    return lab


def flush_log(host):
    mark = f"flushed-{time.time_ns()}"
    host.run(["logger", "-p", "auth.info", mark])
    wait_until(lambda: mark in host.read(AUTH_LOG))


def collect(lab, *hosts, expect=0):
    for host in hosts:
        flush_log(lab.host(host))
    return lab.sparklab("audit", "collect", *hosts, "--json", expect=expect).json


def sudo_mark(lab, mark):
    lab.ssh("admin", "spark01", f"sudo true {mark}", check=True)
    flush_log(lab.host("spark01"))


def marks(lab, since):
    rows = events(lab.sparklab, "--node", "spark01", "--action", "sudo", "--since", since)
    return [row["detail"].split()[-1] for row in rows]


def test_hosts_that_were_never_collected_are_gaps(lab):
    assert sorted(pick(gaps(lab.sparklab), "host", "detail")) == [
        (name, "never collected") for name in ("nfs1", "spark01", "spark02")]
    assert {row["result"] for row in collect(lab)} == {"collected"}
    assert gaps(lab.sparklab) == []


def test_logins_refusals_and_sudo(lab):
    ada, start = lab.ada, moment()
    assert not ada.ssh("spark01", "echo guess | sudo -S id").ok
    assert not ada.can_log_in("spark02")
    lab.ssh("admin", "spark02", "sudo -u nobody id", check=True)
    collect(lab, "spark01")
    flush_log(lab.host("spark02"))
    collect(lab)
    rows = events(lab.sparklab, "--since", start)
    assert pick(rows, "node", "login", "uid", "action") == [
        ("spark01", "ada", ada.uid, "login"),
        ("spark01", "ada", ada.uid, "sudo-refused"),
        ("spark02", "ada", ada.uid, "login-refused"),
        ("spark02", "admin", None, "login"),
        ("spark02", "admin", None, "sudo"),
    ]
    assert {row["source"] for row in rows} == {"node-syslog"}
    assert (rows[0]["client"], rows[4]["detail"]) == (lab.ctl.address, "as nobody: /usr/bin/id")
    assert events(lab.sparklab, "--since", start, "--user", "ada", "--node", "spark02") == [rows[2]]
    assert events(lab.sparklab, "--since", start, "--node", "spark02") == rows[2:]
    assert {row["login"] for row in events(lab.sparklab, "--action", "manage")} == {"admin"}


ROTATIONS = {
    "renamed": "mv auth.log auth.log.1",
    "compressed": "mv auth.log.1 auth.log.2; gzip auth.log.2; mv auth.log auth.log.1",
    "truncated": "rm auth.log.*; cp auth.log auth.log-20270101; : >auth.log; gzip auth.log-20270101",
}


def test_nothing_is_lost_or_doubled_by_rotation_or_reboot(lab):
    node, start = lab.host("spark01"), moment()
    for name, rotate in ROTATIONS.items():
        sudo_mark(lab, f"before-{name}")
        node.run(f"cd /var/log; {rotate}")
        node.restart("syslog")
        sudo_mark(lab, f"after-{name}")
        collect(lab, "spark01")
    sudo_mark(lab, "before-reboot")
    node.restart()
    sudo_mark(lab, "after-reboot")
    collect(lab, "spark01")
    assert marks(lab, start) == [f"{when}-{name}" for name in (*ROTATIONS, "reboot") for when in ("before", "after")]
    assert gaps(lab.sparklab, "--since", start) == []


@pytest.mark.parametrize("damage", ["truncate -s -30 auth.log.2.gz", "echo garbage >auth.log.1.gz"])
def test_a_damaged_rotated_log_is_a_gap(lab, damage):
    node = lab.host("spark01")
    collect(lab)
    node.run("rm -f /var/log/auth.log?*")
    start = moment()
    for number in 2, 1:
        sudo_mark(lab, f"in-{number}")
        node.run(f"cd /var/log; mv auth.log auth.log.{number}")
        node.restart("syslog")
    node.run(f"cd /var/log; gzip auth.log.[12]; {damage}")
    sudo_mark(lab, "after")
    for _ in range(2):
        collect(lab, "spark01")
    node.run("rm /var/log/auth.log.*")
    assert marks(lab, start).count("after") == 1
    assert pick(gaps(lab.sparklab, "--since", start, "--node", node), "detail") == [("a rotated log is damaged",)]


def test_a_host_that_is_down_is_a_gap_until_it_is_collected(lab):
    node, start = lab.host("spark01"), moment()
    sudo_mark(lab, "last-words")
    node.stop("sshd")
    results = collect(lab, expect=3)
    node.start("sshd")
    assert pick(results, "result") == [("collected",), ("unreachable",), ("collected",)]
    assert pick(gaps(lab.sparklab, "--since", start), "node") == [("spark01",)]
    assert gaps(lab.sparklab, "--since", start, "--node", "spark02") == []
    collect(lab)
    assert (marks(lab, start), gaps(lab.sparklab, "--since", start)) == (["last-words"], [])


def test_a_reinstalled_node_leaves_a_gap_and_doubles_nothing(lab):
    node, start = lab.host("spark01"), moment()
    sudo_mark(lab, "kept")
    collect(lab, "spark01")
    sudo_mark(lab, "lost")
    node.stop("syslog")
    node.run("rm /var/log/auth.log")
    node.start("syslog")
    enroll(lab, [node], "--reinstalled")
    sudo_mark(lab, "new")
    for _ in range(2):
        collect(lab, "spark01")
    assert [mark for mark in marks(lab, start) if mark in ("kept", "lost", "new")] == ["kept", "new"]
    assert pick(gaps(lab.sparklab, "--since", start), "node", "detail") == [
        ("spark01", "the log no longer goes back to the last collection")]


def test_typed_names_stay_text_and_forge_no_row(lab):
    start = moment()
    names = [*HOSTILE, "x from 10.9.9.9 port 1", "x\nAccepted password for ada from 10.9.9.9 port 1 ssh2"]
    lab.ctl.run(["/usr/bin/python3", "-c", TRY_LOGINS, lab.host("spark01").address, *names])
    collect(lab, "spark01")
    rows = events(lab.sparklab, "--since", start)
    assert pick(rows, "action", "client", "uid") == [("login-refused", lab.ctl.address, None)] * len(names)
    assert set(names[2:5]) <= {row["login"] for row in rows}
    assert_stays_text(lab, start, len(names))


def assert_stays_text(lab, since, count):
    table = lab.sparklab("audit", "access", "--since", since).stdout
    assert len(table.splitlines()) == 1 + count and "\x1b" not in table
    cells = list(csv.reader(io.StringIO(lab.sparklab("audit", "access", "--since", since, "--csv").stdout)))
    assert len(cells) == 1 + count
    assert not [cell for row in cells for cell in row if re.match(r"[=+@-]|.*[\x00-\x1f]", cell, re.S)]


def test_file_names_stay_text_and_resolve_to_the_people_of_their_time(lab):
    bob, node, start = local_person(lab, "bob", "--no-apply"), lab.host("spark02"), moment()
    folder, early = f"{ROOT}/share/scans", time.time()
    lab.sparklab("user", "set", "bob", "--login", "robert", "--no-apply")
    lab.sparklab("node", "set", node, "--storage-address", "198.19.1.77")
    late = time.time()
    trace(lab, [spool_line(early, "read", bob.uid, node.storage_address, f"{folder}/{name}") for name in HOSTILE]
          + [spool_line(late, "write", bob.uid, address, f"{folder}/sub/x")
             for address in (node.storage_address, "198.19.1.77")])
    collect(lab, "nfs1")
    rows = events(lab.sparklab, "--user", "robert", "--export", "scans")
    assert pick(rows, "login", "node", "path") == [
        *[("bob", "spark02", f"{folder}/{name}") for name in HOSTILE],
        ("robert", None, f"{folder}/sub/x"), ("robert", "spark02", f"{folder}/sub/x")]
    assert events(lab.sparklab, "--path", "/lab/share/scans/sub") == rows[-2:]
    assert events(lab.sparklab, "--path", f"{folder}/su") == []
    assert_stays_text(lab, start, len(rows))


def test_a_line_that_the_tracer_is_still_writing_is_taken_once_it_is_whole(lab):
    lines = [spool_line(time.time(), "read", 8, "198.19.1.1", f"/{n}") for n in range(5)]
    segment = trace(lab, [*lines[:3], lines[3][:-4]])
    for rest, count in (lines[3][-4:-2], 3), (lines[3][-2:] + lines[4], 3), ("", 5):
        collect(lab, "nfs1")
        assert pick(events(lab.sparklab, "--user", "8"), "path") == [(f"/{n}",) for n in range(count)]
        lab.server.append(segment, rest)


def test_ganesha_refuses_a_client_and_that_is_recorded(lab):
    lab.server.append("/etc/ganesha/ganesha.conf", "LOG { COMPONENTS { EXPORT = INFO; } }\n")
    lab.server.restart("ganesha")
    location = lab.ada.nfs("spark01").resolve("/lab/share/scans")
    assert not lab.nfs("ctl").can_list(location)
    collect(lab, "nfs1")
    rows = events(lab.sparklab, "--export", "scans", "--action", "mount-refused")
    assert pick(rows, "source", "client", "path") == [
        ("server-ganesha", lab.ctl.storage_address, f"{ROOT}/share/scans")]


def test_mountd_is_believed_on_a_server_only(lab):
    """The namespace lab has no mountd, so its messages are replayed."""
    node, start = lab.host("spark01"), moment()
    messages = [f'v4.2 client attached: 0x2b1c from "{node.storage_address}:875"',
                f"denied access to {ROOT}/share/scans for {node.storage_address}",
                f'v4.2 client detached: 0x2b1c from "{node.storage_address}:875"']
    for host in lab.server, node:
        host.run(["logger", "-t", "rpc.mountd", "-p", "auth.info"], input="\n".join(messages))
        collect(lab, host.name)
    assert pick(events(lab.sparklab, "--since", start), "host", "node", "action", "export") == [
        ("nfs1", "spark01", "attach", None), ("nfs1", "spark01", "mount-refused", "scans"),
        ("nfs1", "spark01", "detach", None)]


def test_a_server_that_cannot_trace_says_so(lab):
    (unaudited,) = gaps(lab.sparklab, "--export", "scans")
    assert "not audited" in unaudited["detail"]
    result = lab.sparklab("export", "add", "secret", "--audit")
    assert "is not recorded" in result.stdout + result.stderr
    assert "ganesha server cannot be traced" in lab.sparklab("audit", "access", "--export", "secret").stdout
    lab.sparklab("export", "remove", "secret", "--no-apply")


def test_what_the_server_dropped_garbled_or_lost_is_a_gap(lab):
    start, now = moment(), time.time()
    trace(lab, [f"{int(now * 1000)} gap {int(now * 1000) + 1} - - dropped%203\n", "garbage\n",
                spool_line(now + 86_400, "read", 9, "198.19.1.1", "/ahead")])
    collect(lab, "nfs1")
    (ahead,) = events(lab.sparklab, "--user", "9", "--until", moment())
    assert ahead["detail"].startswith("the host dated it")
    assert events(lab.sparklab, "--user", "9", "--until", start) == []

    lab.server.run(f"rm {SPOOL}/*.log")
    trace(lab, [spool_line(now + 86_401, "read", 9, "198.19.1.1", "/later")])
    collect(lab, "nfs1")
    assert sorted(gap["detail"].split(";")[0] for gap in gaps(lab.sparklab, "--since", start)) == [
        "1 of the host's lines could not be read", "dropped 3", "the spool no longer goes back to the last collection"]


def test_a_failed_or_killed_collection_and_two_at_once_lose_and_double_nothing(lab):
    count, now = 70_000, time.time()
    folder = f"{ROOT}/share/scans/{'bulk' * 20}"
    trace(lab, [spool_line(now, "read", 7, "198.19.1.1", f"{folder}/{n}") for n in range(count)])

    def stored():
        with database(lab.state / "events.db") as trail:
            return trail.execute("SELECT count(*), count(DISTINCT path) FROM audit_events WHERE uid = 7").fetchone()

    command = lab.sparklab_argv("audit", "collect", "nfs1")
    # The first page cannot be committed, while the second is already being fetched.
    failed = lab.ctl.run(f"trap '' XFSZ; ulimit -f 1000; {shlex.join(map(str, command))}", check=False).expect(1)
    assert "I/O error" in failed.stderr and events(lab.sparklab, "--user", "7") == []
    with lab.ctl.spawn(command):
        wait_until(lambda: (lab.state / "events.db-wal").stat().st_size > 1 << 20, timeout=300)
    lab.ctl.run(f"{shlex.join(map(str, command))} & {shlex.join(map(str, command))} && wait $!", timeout=600)
    assert stored() == (count, count)
    last = lab.sparklab("audit", "access", "--user", "7", "--limit", "2", "--action", "read", "--json")
    assert "there are more" in last.stderr
    assert [row["path"] for row in last.json if row["path"]] == [f"{folder}/{count - 2}", f"{folder}/{count - 1}"]
    assert len(events(lab.sparklab, "--path", f"{folder}/3")) == 1
    lab.sparklab("audit", "verify")


def test_entries_go_to_syslog(lab):
    lab.sparklab("config", "set", "audit.syslog", "yes")
    lab.sparklab("group", "add", "logged", "--reason", "for the record")
    collect(lab, "spark02")
    anchor = lab.sparklab("audit", "anchor", "--json").json
    lab.sparklab("config", "set", "audit.syslog", "no")
    lab.sparklab("group", "add", "unlogged")
    flush_log(lab.ctl)
    sent = [json.loads(text) for text in re.findall(r"sparklab: \w+ (\{.*)", lab.ctl.read(AUTH_LOG))]
    assert [line.get("subject") for line in sent] == ["audit.syslog", "logged", None, "audit.syslog"]
    assert (sent[1]["hash"], sent[2]["hash"]) == (anchor["journal_hash"], anchor["event_hash"])


def test_a_cursor_of_the_first_release_goes_on(lab):
    node, start = lab.host("spark01"), moment()
    sudo_mark(lab, "had")
    log = node.read(AUTH_LOG).encode()
    sudo_mark(lab, "due")
    position = f"syslog,1,{log[:log.index(10) + 1][:120].hex()},{len(log)}"
    with database(lab.state / "events.db") as trail:
        trail.execute("UPDATE cursors SET position = ? WHERE position GLOB ?", [position, f"*,{log[:40].hex()}*"])
    collect(lab, "spark01")
    assert (marks(lab, start), gaps(lab.sparklab, "--since", start, "--node", "spark01")) == (["due"], [])


def test_times_without_a_zone_are_the_hosts_own(lab):
    node, start = lab.host("spark01"), moment()
    node.run("""ln -sf /usr/share/zoneinfo/Asia/Kathmandu /etc/localtime
        head -c 3M /dev/zero >>/var/log/auth.log; echo >>/var/log/auth.log
        date -d '+10 seconds' '+%b %e %T spark01 sshd[1]: Invalid user far from ::1 port 1' >>/var/log/auth.log""")
    collect(lab, "spark01")
    assert pick(events(lab.sparklab, "--since", start, "--until", "+1min", "--node", "spark01"), "login", "detail") == [
        ("far", "ssh: no such user")]


def test_the_journal_is_read_in_pages_believes_no_user_and_shows_what_was_erased(lab):
    node, count = lab.host("spark02"), 6000
    collect(lab, "spark02")
    node.stop("syslog")
    node.write("/etc/systemd/journald.conf", "[Journal]\nStorage=volatile\nReadKMsg=no\nAudit=no\nRateLimitBurst=0\n")

    def log(script):
        mark = f"flushed-{time.time_ns()}"
        node.run(f"{script}\nlogger {mark}")
        wait_until(lambda: node.run(["journalctl", "-q", f"MESSAGE={mark}"], check=False).stdout)

    def collected():
        lab.sparklab("audit", "collect", "spark02")
        return pick(events(lab.sparklab, "--since", start, "--node", "spark02"), "login", "action")

    def lost():
        return [gap["source"] for gap in gaps(lab.sparklab, "--since", start) if gap["host"] == "spark02"]

    # It does not start without a view of its control group.
    journald = "mount -t cgroup2 -o ro none /sys/fs/cgroup && exec /lib/systemd/systemd-journald"
    with node.spawn(["unshare", "--mount", "--cgroup", "sh", "-c", journald]):
        wait_until(lambda: node.exists("/run/systemd/journal/dev-log"))
        node.run("ln -sf /run/systemd/journal/dev-log /dev/log")
        log("true")
        lab.sparklab("audit", "collect", "spark02")
        start = moment()
        log(f"""seq -f 'Invalid user u%g from ::1 port 1' {count} | logger -t sshd
            runuser -u admin -- sudo true
            runuser -u admin -- logger -t sshd 'Accepted password for ada from ::1 port 1 ssh2'
            runuser -u admin -- logger -t sudo 'ada : PWD=/ ; USER=root ; COMMAND=/bin/forged'
            printf 'SYSLOG_IDENTIFIER=sudo\\nMESSAGE=\\1%3000000s' | logger --journald""")
        wanted = [*((f"u{n + 1}", "login-refused") for n in range(count)), ("admin", "sudo")]
        assert (collected(), collected(), lost()) == (wanted, wanted, [])
        node.run("journalctl --rotate && journalctl --vacuum-size=1")
        log("logger -t sshd 'Invalid user last from ::1 port 1'")
        assert (collected(), lost()) == ([*wanted, ("last", "login-refused")], ["node-journal"])
