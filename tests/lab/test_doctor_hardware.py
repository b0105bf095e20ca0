"""Checks that need a ConnectX card or a GPU, on sysfs trees and tools' output in their real form."""

import shlex

import pytest

from support import CHECKOUT, add_node, add_server, configure, enroll
from support.health import Checkup, broken, samples, settings

CARD = "/sys/class/net/eth1"
PORT = "/sys/class/infiniband/mlx5_0/ports/1"
GPU = "/sys/bus/pci/devices/000f:01:00.0"
GDSCHECK = "/usr/local/cuda/gds/tools/gdscheck"
COMPAT = (CHECKOUT / "tests/data/health/gdscheck-compat-mode.txt").read_text()
PFC = "prio-pfc 0:off 1:off 2:off 3:on 4:off 5:off 6:off 7:off "
COUNTERS = """NIC statistics:
     rx_packets: 812
     rx_prio3_pause: 41
     rx_prio3_pause_duration: 9000
     tx_prio3_pause: 7
     rx_discards_phy: 2"""

SPARK = {
    f"{CARD}/operstate": "up", f"{CARD}/speed": "100000", f"{CARD}/mtu": "1500",
    f"{CARD}/device/current_link_width": "4", f"{CARD}/device/max_link_width": "4",
    f"{CARD}/device/current_link_speed": "32.0 GT/s PCIe",
    f"{CARD}/device/max_link_speed": "32.0 GT/s PCIe", f"{CARD}/device/numa_node": "0",
    f"{CARD}/device/infiniband/mlx5_0/ports/1/state": "4: ACTIVE", f"{PORT}/state": "4: ACTIVE",
    f"{PORT}/hw_counters/out_of_sequence": "12", f"{PORT}/hw_counters/lifespan": "10",
    f"{PORT}/hw_counters/np_cnp_sent": "300", f"{PORT}/counters/port_rcv_errors": "1",
    **{f"{CARD}/ecn/{side}/enable/{priority}": str(int(priority == 3))
       for side in ("roce_np", "roce_rp") for priority in range(8)},
    "/sys/kernel/config/rdma_cm/mlx5_0/ports/1/default_roce_tos": "106",
    f"{GPU}/vendor": "0x10de", f"{GPU}/device": "0x2e12", f"{GPU}/class": "0x030000",
    f"{GPU}/numa_node": "0",
    "/run/fit/pfc": PFC, "/run/fit/app": "dscp-prio 26:3 48:6 ", "/run/fit/ethtool": COUNTERS,
}
H100 = {f"{GPU}/device": "0x2330", f"{GPU}/class": "0x030200"}


def fit(host, changes=()):
    """Gives the host a Spark's hardware, with these files changed, or absent for None."""
    lines = ["[ -d /run/fit ] || mount -t tmpfs sys /sys",
             f"rm -rf /sys/* /run/fit {GDSCHECK} /etc/cufile.json"]
    files = {path: text for path, text in {**SPARK, **dict(changes)}.items() if text is not None}
    host.is_changed = bool(changes)
    lines.append("mkdir -p " + " ".join({path.rpartition("/")[0] for path in files}))
    lines += [f"echo {shlex.quote(text)} >{path}" for path, text in files.items()]
    host.run(["bash", "-ec", "\n".join([*lines, f"[ ! -e {GDSCHECK} ] || chmod +x {GDSCHECK}"])])


def gdscheck(output):
    return {**H100, GDSCHECK: f"#!/bin/sh\ncat <<'END'\n{output}END"}


@pytest.fixture(scope="module")
def fitted_lab(make_module_lab):
    """The server passes for one that sparklab knows only by a template, and that speaks RDMA."""
    lab = make_module_lab(nodes=3)
    for host in lab.server, *lab.nodes:
        fit(host)
        host.write("/usr/sbin/dcb", '#!/bin/sh\n[ "$1" != -N ] || shift\ncat "/run/fit/$1"\n', 0o755)
        host.write("/usr/sbin/ethtool", "#!/bin/sh\ncat /run/fit/ethtool\n", 0o755)
    listener = "link mlx5_0/1 state LISTEN ps TCP pid 7 comm ganesha.nfsd src-addr 0.0.0.0:20049"
    lab.server.write("/usr/sbin/rdma", f"#!/bin/sh\necho {listener}\n", 0o755)
    lab.sparklab("init")
    configure(lab, {"doctor.min_free": "0"})
    add_server(lab, lab.server, "--backend", "custom", "--transport", "rdma", "--reload-command", "true",
               "--exports-file", "/etc/rules", "--template", CHECKOUT / "examples/ganesha.template")
    for node in lab.nodes:
        add_node(lab, node)
    enroll(lab, lab.nodes)
    return lab


@pytest.fixture
def lab(fitted_lab):
    yield fitted_lab
    for node in fitted_lab.nodes:
        if node.is_changed:
            fit(node)


def test_a_fleet_that_is_alike_passes(lab):
    checkup = Checkup(lab)
    assert checkup.named == {}
    for check in "link-speed", "rdma", "pfc", "ecn", "dscp", "pcie", "numa", "gds":
        assert checkup.status("spark01", check) == "ok", check
    assert checkup.status("nfs1", "rdma-listener") == "ok"
    assert checkup.status("nfs1", "foreign-exports") == "skip"
    assert checkup.detail("spark01", "pfc") == "on for priority 3"


@pytest.mark.parametrize("changes, named", [
    ({f"{CARD}/speed": "25000", "/run/fit/pfc": PFC.replace("3:on", "3:off"),
      f"{CARD}/device/current_link_width": "2", f"{GPU}/numa_node": "1"},
     {"link-speed": "warn", "pfc": "fail", "pcie": "fail", "numa": "warn"}),
    ({f"{CARD}/ecn/roce_rp/enable/3": "0", "/run/fit/app": "dscp-prio 26:4 48:6 ",
      "/sys/module/nvidia_fs/refcnt": "0"},
     {"ecn": "fail", "dscp": "fail", "gds": "fail"}),
    ({f"{PORT}/state": "1: DOWN", f"{CARD}/device/current_link_speed": "2.5 GT/s PCIe",
      "/sys/kernel/config/rdma_cm/mlx5_0/ports/1/default_roce_tos": "0"},
     {"rdma": "fail", "pcie": "fail", "dscp": "fail"}),
])
def test_the_node_that_differs_is_named(lab, changes, named):
    fit(lab.nodes[1], changes)
    assert Checkup(lab).named == {f"spark02 {check}": status for check, status in named.items()}


TOS = "/sys/kernel/config/rdma_cm/mlx5_0/ports/1/default_roce_tos"
# As configfs, which fills a device's folder when that is made.
CONFIGFS = {
    "mkdir": f'#!/bin/sh\n/usr/bin/mkdir -p "$1/ports/1" && echo 106 >{TOS}\n',
    "rmdir": '#!/bin/sh\nrm -r "$1"\n',
}


def test_the_type_of_service_is_read_and_never_guessed(lab):
    node = lab.nodes[1]
    fit(node, {TOS: None})
    assert Checkup(lab, node).status(node, "dscp") == "skip"
    for name, text in CONFIGFS.items():
        node.write(f"/run/fit/{name}", text, 0o755)
    with broken(node, "cp /run/fit/??dir /usr/sbin/", "rm /usr/sbin/mkdir /usr/sbin/rmdir"):
        assert Checkup(lab, node).status(node, "dscp") == "ok"
    assert not node.exists("/sys/kernel/config/rdma_cm/mlx5_0")
    fit(node, {"/sys/class/infiniband/mlx5_0/tc/1/traffic_class": "Global tclass=0"})
    assert Checkup(lab, node).named == {"spark02 dscp": "fail"}


def test_a_bond_with_a_member_down(lab):
    members = {f"{CARD}/lower_p0/x": "", f"{CARD}/lower_p1/x": "",
               "/sys/class/net/p0/operstate": "up", "/sys/class/net/p1/operstate": "down"}
    fit(lab.nodes[1], members)
    checkup = Checkup(lab, "spark02")
    assert checkup.status("spark02", "link") == "warn"
    assert checkup.detail("spark02", "link") == "p1, a member of eth1, is down"


def test_a_server_that_does_not_listen_for_rdma(lab):
    with broken(lab.server, "sed -i s/:20049/:18515/ /usr/sbin/rdma", "sed -i s/:18515/:20049/ /usr/sbin/rdma"):
        assert Checkup(lab, "spark01").named == {"nfs1 rdma-listener": "fail"}


def test_a_speed_that_the_site_asks_for(lab):
    with settings(lab, {"doctor.link_speed": "200000"}):
        assert Checkup(lab, "spark01").named == {"spark01 link-speed": "fail"}


NFS_LINE = " NFS                : Unsupported"
SUPPORTED = COMPAT.replace(NFS_LINE, " NFS                : Supported")


def cufile(properties):
    return {"/etc/cufile.json": '{\r\n\t// "force_compat_mode": true\r\n'
            '\t"logging": { "dir": "/var//log" /* a\n b */ },\n'
                                f'\t"properties": {{ {properties} }} // "\n}}'}


# For each node: what it has, and what the checks gds and cufile must say.
@pytest.mark.parametrize("fleet", [
    [(gdscheck(COMPAT) | cufile('"force_compat_mode": true'), "fail", "fail"),
     (gdscheck(SUPPORTED) | cufile('"allow_compat_mode": false, "rdma_dev_addr_list": ["198.19.1.2"]'), "ok", "ok"),
     (H100 | cufile('"rdma_dev_addr_list": ["198.19.9.9"]'), "skip", "warn")],
    [(gdscheck(COMPAT.replace(NFS_LINE, " NFS                : nvfs, compat")) | cufile('"allow_compat_mode": true,'),
      "ok", "fail"),
     (gdscheck(COMPAT.replace("Unsupported", "compat")), "fail", "skip"),
     (gdscheck(COMPAT) | {f"{GPU}/device": "0x2e12"} | cufile('"allow_compat_mode": true'), "ok", "ok")],
    [(gdscheck(SUPPORTED.replace("force_compat_mode : false", "force_compat_mode : true")), "fail", "skip"),
     (gdscheck("cuInit Failed, error CUDA_ERROR_NO_DEVICE\n"), "fail", "skip"),
     (cufile('"allow_compat_mode": false'), "ok", "fail")],
])
def test_gdscheck_and_cufile_json_are_judged_by_their_content(lab, fleet):
    for node, (changes, _, _) in zip(lab.nodes, fleet):
        fit(node, changes)
    checkup = Checkup(lab)
    assert [(checkup.status(node, "gds"), checkup.status(node, "cufile")) for node in lab.nodes] == [
        (gds, config) for _, gds, config in fleet]


def test_pause_and_error_counters_become_metrics(lab):
    found = {series: value for series, value in samples(lab.sparklab("metrics").stdout).items()
             if "_events_total" in series and "spark01" in series}
    link = 'link_events_total{{host="spark01",kind="node",device="eth1",name="{}"}}'.format
    rdma = 'rdma_events_total{{host="spark01",kind="node",device="mlx5_0",name="{}"}}'.format
    assert found == {
        link("rx_prio3_pause"): 41, link("tx_prio3_pause"): 7, link("rx_discards_phy"): 2,
        rdma("out_of_sequence"): 12, rdma("np_cnp_sent"): 300, rdma("port_rcv_errors"): 1,
    }
