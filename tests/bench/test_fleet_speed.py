"""sparklab on 100 nodes, beside a bare login, pdsh, clush and Ansible. tests/bench/run runs it."""

import contextlib
from functools import partial

import pytest

from fleet import COURSES, STUDENTS, Fleet
from support import results
from support.health import settings
from support.people import Person
from support.timing import Timing, measure, median, show, side_by_side
from support.traces import ssh_logins

ROUNDS = 9
SSH_TIMEOUT = 5
WATCH_PAUSE = 2
PROBER = 'while nfs-ls "$1" &>/dev/null; do sleep 0.02; done; echo $EPOCHREALTIME'


@pytest.fixture(scope="module")
def fleet(make_module_lab):
    fleet = Fleet(make_module_lab(nodes=100, subnets=2))
    floors = [fleet.floor() for _ in range(3)]
    fleet.onboarding = fleet.sparklab("term", "onboard", fleet.term)
    fleet.floor_then = median(floors + [fleet.floor() for _ in range(3)])
    return fleet


def test_the_first_onboarding(fleet):
    show("the floor", fleet.floor_then)
    show("term onboard, 600 students", fleet.onboarding, fleet.floor_then)
    assert len(fleet.lab.sparklab("user", "list", "--state", "active", "--json").json) == 600
    assert len(fleet.lab.sparklab("export", "list", "--json").json) == 20
    fleet.lab.sparklab("plan", "--check")
    assert fleet.onboarding.wall <= 2.2 * fleet.floor_then.wall


def test_an_apply_with_nothing_to_change(fleet):
    took = side_by_side(ROUNDS, floor=fleet.floor, apply=partial(fleet.sparklab, "apply"),
                        pdsh=fleet.pdsh, clush=fleet.clush)
    for name, timing in took.items():
        show(name, timing, took["floor"])
    assert set(results(fleet.lab.sparklab("apply", "--json")).values()) == {"unchanged"}
    assert took["apply"].wall <= 1.3 * took["floor"].wall and took["apply"].wall < took["pdsh"].wall


def test_top(fleet):
    took = side_by_side(ROUNDS, floor=fleet.floor, top=partial(fleet.sparklab, "top"))
    stamped = '"$@" | head -n 8 | while read -r; do echo $EPOCHREALTIME; done'
    watch = fleet.lab.sparklab_argv("top", "--watch", "--json")
    times = [float(line) for line in fleet.lab.ctl.run(["bash", "-c", stamped, "-", *watch], timeout=600).lines]
    refresh = median([Timing(later - earlier - WATCH_PAUSE, 0, 0) for earlier, later in zip(times, times[1:])])
    show("top", took["top"], took["floor"])
    show("a refresh of top --watch", refresh, took["floor"])
    assert {row["state"] for row in fleet.lab.sparklab("top", "--json").json} <= {"idle", "busy"}
    assert took["top"].wall <= 1.3 * took["floor"].wall and refresh.wall <= 0.3 * took["floor"].wall


def test_kerberos_beside_sys(fleet, make_lab):
    """The KDC's database is loaded and the keys are written, but no service runs in this lab."""
    secured = Fleet(make_lab(nodes=100, subnets=2), "krb5")
    floors = [secured.floor() for _ in range(3)]
    onboarding = secured.sparklab("term", "onboard", secured.term)
    floor = median(floors + [secured.floor() for _ in range(3)])
    took = side_by_side(ROUNDS, floor=secured.floor, apply=partial(secured.sparklab, "apply"))
    cost = (onboarding.wall / floor.wall) / (fleet.onboarding.wall / fleet.floor_then.wall)
    show(f"term onboard with krb5, {cost:.2f} x that with sys", onboarding, floor)
    show("apply with krb5", took["apply"], took["floor"])
    assert len(secured.lab.nodes[0].run("ls /var/lib/sparklab-host/keys/by-uid").lines) > STUDENTS / COURSES
    assert cost <= 1.3 and took["apply"].wall <= 1.3 * took["floor"].wall


def test_ansible_making_the_same_files(fleet):
    fleet.write_playbook()
    forks = min((4, 8, 16, 32), key=lambda forks: fleet.ansible(forks, 600, nodes=32, files=1).wall)
    apply = median([fleet.sparklab("apply") for _ in range(3)])
    ansible = fleet.ansible(forks, 36 * apply.wall)
    show("apply", apply)
    show(f"Ansible, {forks} forks, {fleet.files_checked} of {fleet.file_count} files", ansible, apply)
    assert fleet.files_checked and ansible.wall >= 35 * apply.wall


def test_500_nodes_with_256_open_files(fleet, make_lab):
    large = Fleet(make_lab(nodes=500, subnets=3))
    large.sparklab("term", "onboard", large.term)
    limited = ["prlimit", "--nofile=256", *large.lab.sparklab_argv("apply")]
    took = side_by_side(3, small=partial(fleet.sparklab, "apply"), large=partial(measure, large.lab, limited))
    show("apply, 100 nodes", took["small"])
    show("apply, 500 nodes, ulimit -n 256", took["large"], took["small"])
    assert took["large"].wall / 500 <= 1.2 * took["small"].wall / 100
    assert took["large"].cpu / 500 <= took["small"].cpu / 100 and took["large"].megabytes < 100


def test_a_suspension_while_ten_of_the_students_nodes_hang(fleet):
    lab = fleet.lab
    well, *hung = lab.nodes[::COURSES][:11]
    students = iter(range(0, STUDENTS, COURSES))
    refusals = []

    def suspend():
        login = f"s{next(students):03}"
        client = lab.nfs(well, lab.sparklab("user", "show", login, "--json").json["uid"])
        url = client.url(client.resolve(f"/lab/home/{login}"))
        assert client.can_list(f"/lab/home/{login}")
        with well.spawn(["bash", "-c", PROBER, "-", url]) as prober:
            timing = measure(lab, ["bash", "-c", 'echo $EPOCHREALTIME >/run/began; exec "$@"', "-",
                                   *lab.sparklab_argv("user", "suspend", login)])
            refusals.append(Timing(float(prober.wait().stdout) - float(lab.ctl.read("/run/began")), 0, 0))
        return timing

    with contextlib.ExitStack() as faults:
        faults.enter_context(settings(lab, {"ssh.timeout": SSH_TIMEOUT}))
        for node in hung:
            node.write("/usr/local/sbin/perl", "#!/bin/sh\ncat >/dev/null\n", 0o755)
            faults.callback(node.run, "rm /usr/local/sbin/perl")
        took = side_by_side(5, ssh=fleet.ssh, suspend=suspend)
    lab.sparklab("apply")
    show("ssh true", took["ssh"])
    show("user suspend, until the server refuses", median(refusals), took["ssh"])
    show(f"user suspend, with ssh.timeout {SSH_TIMEOUT}", took["suspend"])
    assert median(refusals).wall <= 2 * took["ssh"].wall
    assert took["suspend"].wall <= SSH_TIMEOUT + 0.1


def test_adding_a_user_with_a_node(fleet):
    lab = fleet.lab
    vacant, in_a_pool = iter(lab.nodes[-ROUNDS:]), iter(lab.nodes)
    for node in lab.sparklab("node", "list", "--json").json[-ROUNDS:]:
        lab.sparklab("pool", "remove-node", *node["pools"], node["name"])

    def logins():
        return {host: ssh_logins(host) for host in [lab.server, *lab.nodes]}

    def add(nodes):
        node = next(nodes)
        login, before = f"owner-{node}", logins()
        key = lab.new_key(login)
        timing = fleet.sparklab("user", "add", login, "--node", node, "--ssh-key", key.public_path)
        assert {host for host, count in logins().items() if count != before[host]} == {lab.server, node}
        owner = Person(lab, login, lab.sparklab("user", "show", login, "--json").json["uid"], key)
        assert owner.can_log_in(node) and owner.nfs(node).can_list(owner.home)
        return timing

    took = side_by_side(ROUNDS, ssh=fleet.ssh, add=partial(add, vacant), take=partial(add, in_a_pool))
    show("ssh true", took["ssh"])
    show("user add --node", took["add"], took["ssh"])
    show("user add --node, taking it from a pool", took["take"], took["ssh"])
    assert took["add"].wall <= 2.2 * took["ssh"].wall


def test_an_edit_of_the_same_size_and_time_is_found(fleet):
    node = fleet.lab.nodes[37]
    path = "/var/lib/extrausers/passwd"
    right = node.read(path)
    node.run(f"cp -p {path} /tmp/then")
    node.write(path, right.replace("/bin/bash", "/bin/dash", 1))
    node.run(f"touch -r /tmp/then {path}")
    assert node.read(path) != right and len(set(node.run(["stat", "-c", "%s %y", path, "/tmp/then"]).lines)) == 1
    found = results(fleet.lab.sparklab("apply", "--json"))
    assert {host for host, result in found.items() if result != "unchanged"} == {node.name} and len(found) == 101
    assert node.read(path) == right
