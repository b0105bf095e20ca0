"""What tracing costs a kernel NFS server, in the VM lab:

    sudo /usr/bin/python3 -m pytest -s tests/bench/test_tracing_cost.py
"""

import json
import statistics

from support.first_steps import add_node, add_server, enroll
from support.people import local_person
from vmlab.testing import VmLab

# Direct I/O, so that every request reaches the server.
LOADS = {"1 MiB reads": "--rw=read --bs=1m", "4 KiB reads": "--rw=randread --bs=4k"}
CREATE = "import os, time; t = time.time(); [os.mknod(f'{t}-{n}') for n in range(200)]; print(200 / (time.time() - t))"


def rates(node, uid, export):
    user = f"cd /lab/share/{export} && setpriv --reuid={uid} --regid={uid} --init-groups"
    found = {}
    for name, load in LOADS.items():
        fio = f"{user} fio --name=load --size=16m --direct=1 {load} --time_based --runtime=3 --output-format=json"
        found[name] = json.loads(node.run(fio).stdout)["jobs"][0]["read"]["iops"]
    found["new files"] = float(node.run(f'{user} python3 -c "{CREATE}"').stdout)
    return found


def median_rates(*where):
    runs = [rates(*where) for _ in range(3)]
    return {name: statistics.median(run[name] for run in runs) for name in runs[0]}


def test_the_cost_of_tracing():
    with VmLab() as lab:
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
        traced = {export: median_rates(node, uid, export) for export in ("audited", "plain")}
        lab.server.stop("sparklab-trace")
        untraced = median_rates(node, uid, "audited")
        for name, rate in untraced.items():
            print(f"{name}: {rate:.0f} a second without the tracer; with it",
                  *(f"{export} {found[name] / rate:.2f}" for export, found in traced.items()))
        lab.sparklab("audit", "collect", "store", expect=3)
        assert len(lab.sparklab("audit", "access", "--action", "create", "--csv").lines) > 600
