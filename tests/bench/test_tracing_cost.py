"""What tracing costs a kernel NFS server, in the VM lab:

    sudo /usr/bin/python3 -m pytest -s tests/bench/test_tracing_cost.py
"""

import json
import statistics
from collections import defaultdict

import pytest
from support.audit import events
from support.first_steps import add_node, add_server, enroll
from support.people import local_person
from vmlab.testing import VmLab

ROUNDS, RUNS = 2, 3
# Direct I/O, so that every request reaches the server.
MEASURE = """
import json, mmap, os, sys, time

def rate(step):
    start, count = time.monotonic(), 0
    while time.monotonic() - start < 1.5:
        step(count)
        count += 1
    return count / (time.monotonic() - start)

os.chdir(sys.argv[1])
large, small = mmap.mmap(-1, 1 << 20), mmap.mmap(-1, 4096)
file = os.open("data", os.O_RDWR | os.O_CREAT | os.O_DIRECT)
os.write(file, large)
print(json.dumps({"1 MiB reads": rate(lambda n: os.preadv(file, [large], 0)),
                  "4 KiB reads": rate(lambda n: os.preadv(file, [small], n % 256 * 4096)),
                  "new files": rate(lambda n: os.mknod(f"{os.getpid()}-{n}"))}))
"""


@pytest.fixture
def lab():
    with VmLab() as lab:
        yield lab


def test_the_cost_of_tracing(lab):
    node = lab.nodes[0]
    lab.sparklab("init")
    add_server(lab)
    add_node(lab, node)
    enroll(lab, [node])
    uid = local_person(lab, "ada").uid
    for name, options in ("audited", ["--audit"]), ("plain", []):
        lab.sparklab("export", "add", name, *options, "--no-apply")
        lab.sparklab("export", "grant", name, "--user", "ada", "--rw", "--no-apply")
    lab.sparklab("apply", timeout=600)
    rates = defaultdict(lambda: defaultdict(list))

    def measure(case, export):
        user = ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--init-groups"]
        measured = node.run([*user, "python3", "-c", MEASURE, f"/lab/share/{export}"])
        for load, rate in json.loads(measured.stdout).items():
            rates[load][case].append(rate)

    for _ in range(ROUNDS):
        lab.server.start("sparklab-trace")
        for export in ["audited", "plain"] * RUNS:
            measure(f"traced, {export}", export)
        lab.server.stop("sparklab-trace")
        for _ in range(RUNS):
            measure("no tracer", "audited")
    for load, cases in rates.items():
        for case, runs in cases.items():
            print(f"{load:<12} {case:<16} {statistics.median(runs):6.1f} a second ({min(runs):.1f} to {max(runs):.1f}):"
                  f" {statistics.median(runs) / statistics.median(cases['no tracer']):.2f}")
    lab.sparklab("audit", "collect", "store", expect=3)
    assert {event["export"] for event in events(lab.sparklab, "--action", "create")} == {"audited"}
