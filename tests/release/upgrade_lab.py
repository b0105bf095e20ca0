"""This program takes over a namespace lab from the released one."""

import pytest

from support import CHECKOUT, ROOT, add_node, add_server, enroll, use_directory, wait_until
from support.access import Watch
from support.faults import check_records, converge
from support.traces import GANESHA_EXPORTS, contents
from support.upgrade import (
    CORPUS, COURSE, OWN_FILES, STORED_CORPUS, check_guard, daemons, populate, probing, released, remove_hosts,
)

# While /run/broken is there, it kills the released program's script, which runs it under `timeout`.
RELOAD = ('if [ -e /run/broken ]; then [ ! -s /run/broken ] || kill -KILL $(ps -o ppid= -p $PPID); exit 1; fi; '
          'kill -HUP "$(cat /run/ganesha/ganesha.pid)"')
OPTIONS = {
    "ganesha": [],
    "custom": ["--backend", "custom", "--exports-file", GANESHA_EXPORTS, "--reload-command", RELOAD,
               "--template", CHECKOUT / "examples/ganesha.template"],
}
each_backend = pytest.mark.parametrize("backend", OPTIONS)


@pytest.fixture
def lab(make_lab, backend):
    lab = make_lab(nodes=2, ldap=True)
    if backend == "custom":
        lab.server.write(GANESHA_EXPORTS, "")
        lab.server.append("/etc/ganesha/ganesha.conf", f'%include "{GANESHA_EXPORTS}"\n')
    lab.stock = {host: contents(host, *OWN_FILES) for host in [lab.server, *lab.nodes]}
    with released(lab):
        lab.sparklab("init")
        use_directory(lab)
        add_server(lab, lab.server, *OPTIONS[backend])
        for node in lab.nodes:
            add_node(lab, node)
        enroll(lab, lab.nodes)
        lab.people = populate(lab)
    wait_until(lambda: lab.people.reader.nfs(lab.nodes[0]).can_list(CORPUS))
    return lab


def reads(person, node, path, stored):
    """Nodes mount nothing here, so one client keeps the file open and reads on, while others open it anew."""
    person.lab.server.run(f"truncate -s 1G {stored}/long && chmod 644 {stored}/long")
    url = person.nfs(node).url(f"{path}/long")
    return node, None, f"exec 3< <(nfs-cat '{url}')", "test $(head -c 262144 <&3 | wc -c) = 262144"


def lists(person, node, path):
    return node, None, "true", f"nfs-ls '{person.nfs(node).url(path)}' >/dev/null"


def never_reads(person, node, path):
    return node, None, "true", f"! nfs-cat '{person.nfs(node).url(path)}' 2>/dev/null"


def stays(person, node):
    return node, person, "true", "true"


@each_backend
def test_one_apply_is_enough_and_nobody_notices(lab):
    (shared, own), people = lab.nodes, lab.people
    student, owner, suspended = people.student, people.owner, people.suspended
    essay = f"{COURSE}/hand-in/student/essay"
    student.nfs(shared).write(essay, "answer")
    people.writer.start_job(shared)
    owner.ssh(own, "echo kept >/scratch/owner/checkpoint").expect(0)
    notes = str(student.nfs(shared).resolve(f"{student.home}/notes")).replace("student", "suspended")

    def services():
        return [daemons(lab.server, "ganesha.nfsd"), *(daemons(host, "sshd") for host in [lab.server, *lab.nodes])]

    before = services()
    with probing(lab, reads(people.reader, shared, CORPUS, STORED_CORPUS),
                 reads(student, shared, student.home, student.stored_home),
                 reads(owner, own, owner.home, owner.stored_home), stays(student, shared), stays(owner, own),
                 lists(people.teacher, shared, f"{COURSE}/hand-in/student"), lists(owner, own, CORPUS),
                 never_reads(suspended, shared, notes),
                 never_reads(suspended, shared, f"{CORPUS}/data")), Watch(lab):
        converge(lab)
    assert services() == before and people.writer.has_job(shared)
    assert own.read("/scratch/owner/checkpoint") == "kept\n"

    assert student.can_log_in(shared) and owner.can_log_in(own)
    assert not suspended.can_log_in(shared) and not student.can_log_in(own)
    assert people.teacher.nfs(shared).read(essay) == "answer" and not people.reader.nfs(shared).can_read(essay)
    assert student.nfs(shared).can_write(f"{essay}-2")
    assert people.writer.nfs(shared).can_write("/lab/share/results/new")
    assert not people.reader.nfs(shared).can_write(f"{CORPUS}/forged")
    check_guard(lab.server, student.stored_home)
    check_records(lab)


def only_recorded(lab):
    pass


def only_on_the_node(lab):
    lab.sparklab("apply", lab.nodes[0])


def stopped_before_the_groups(lab):
    obstacle = "/var/lib/extrausers/.group.sparklab-new"
    lab.server.run(["mkdir", obstacle])
    lab.sparklab("apply", lab.server, expect=3)
    lab.server.run(["rmdir", obstacle])


def killed_before_the_reload(lab):
    rules = lab.server.read(GANESHA_EXPORTS)
    lab.server.write("/run/broken", "kill")
    lab.sparklab("apply", lab.server, expect=3)
    lab.server.write("/run/broken", "")
    assert lab.server.read(GANESHA_EXPORTS) != rules


@pytest.mark.parametrize("backend, leave", [
    ("ganesha", only_recorded), ("ganesha", only_on_the_node), ("ganesha", stopped_before_the_groups),
    ("custom", only_recorded), ("custom", killed_before_the_reload),
])
def test_a_change_that_was_left_unfinished_gives_nothing_on_the_way(lab, leave):
    """Before it, the newcomer has no grant; after it, the shared node has no rule."""
    (shared, own), people = lab.nodes, lab.people
    data = people.reader.nfs(shared).resolve(f"{CORPUS}/data")
    probes = [never_reads(people.newcomer, shared, data), reads(people.owner, own, CORPUS, STORED_CORPUS)]

    def groups():
        return lab.server.run(["id", "-G", "newcomer"]).stdout

    before = groups()
    with released(lab):
        lab.sparklab("pool", "remove-node", "default", shared, "--no-apply")
        lab.sparklab("export", "grant", "corpus", "--user", "newcomer", "--no-apply")
        leave(lab)
    with probing(lab, *probes), Watch(lab):
        if lab.server.exists("/run/broken"):
            # The file is right, but the old rules are in force.
            lab.sparklab("apply", expect=3)
            assert people.reader.nfs(shared).can_read(data) and groups() == before
            lab.server.run("rm /run/broken")
        converge(lab)
    assert groups() != before
    assert not people.reader.nfs(shared).can_read(data) and not people.reader.can_log_in(shared)


@pytest.mark.parametrize("backend", ["ganesha"])
@pytest.mark.parametrize("reached", [None, "nfs1", "spark02"])
def test_a_hand_over_that_was_left_unfinished_waits_for_the_last_owners_jobs(lab, reached):
    node, last, heir = lab.nodes[1], lab.people.owner, lab.people.newcomer
    last.start_job(node)
    with released(lab):
        lab.sparklab("node", "release", node, "--no-apply")
        lab.sparklab("node", "assign", node, heir, "--no-apply")
        if reached:
            lab.sparklab("apply", reached, expect=(0, 3))
    with Watch(lab):
        if last.has_job(node):
            lab.sparklab("apply", lab.server, expect=(0, 3))
            assert f"Anonymous_Uid = {heir.uid};" not in lab.server.read(GANESHA_EXPORTS)
        converge(lab)
    assert f"Anonymous_Uid = {heir.uid};" in lab.server.read(GANESHA_EXPORTS)
    assert not last.has_job(node) and not last.can_log_in(node) and not node.exists("/scratch/owner")
    assert heir.can_log_in(node) and heir.nfs(node).can_write(f"{heir.home}/notes")


@each_backend
def test_hosts_that_only_the_released_program_has_touched_are_cleaned(lab, backend):
    server, shared = lab.server, lab.nodes[0]
    data = lab.people.reader.nfs(shared).resolve(f"{CORPUS}/data")
    files = contents(server, ROOT)
    lab.people.reader.start_job(shared)
    remove_hosts(lab, "sshd")

    if backend == "custom":
        assert "Export_Id" not in server.read(GANESHA_EXPORTS)
        server.write(GANESHA_EXPORTS, "")
    for host, stock in lab.stock.items():
        assert contents(host, *OWN_FILES) == stock, host
    assert contents(server, ROOT) == files
    wait_until(lambda: not lab.people.reader.nfs(shared).can_read(data))
    assert not lab.people.reader.can_log_in(shared) and not lab.people.reader.has_job(shared)
