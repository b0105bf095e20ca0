"""doctor, when mounts hang."""

import pytest

from support.health import Checkup, broken, settings
from test_health import LINK, UNMOUNT
from vmlab.steps import person_with_note


@pytest.mark.cuts_rdma
def test_a_dead_mount_and_then_the_server_down(running_lab):
    lab, node = running_lab, running_lab.nodes[0]
    drop_roce = (f"tc qdisc add dev {LINK} clsact && tc filter add dev {LINK} egress protocol ip"
                 " u32 match ip protocol 17 0xff action drop")
    links = "for link in enp0s2 enp0s3; do ip link set $link {}; done".format
    node.run(UNMOUNT)
    person_with_note(lab, "odile")
    with settings(lab, {"doctor.timeout": "30"}):
        before = Checkup(lab)
    assert before.status(node, "mounts") == "ok"

    def news(checkup):
        """All other tests have used this lab, and may have left it with findings."""
        return dict(checkup.named.items() - before.named.items())

    with settings(lab, {"doctor.timeout": "15"}):
        with broken(node, drop_roce, f"tc qdisc del dev {LINK} clsact"):
            dead_mount = Checkup(lab, node)
        with broken(lab.server, links("down"), links("up")):
            down = Checkup(lab)
    assert news(dead_mount) == {"spark01 mounts": "fail"} and "hangs" in dead_mount.detail(node, "mounts")
    assert news(down) == {"store ssh": "fail", "store nfs": "fail"}
    assert down.status(node, "mounts") == "skip"
