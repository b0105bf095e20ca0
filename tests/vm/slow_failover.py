"""bench's failover test, on a path that really goes down."""

import pytest

from support.health import rows, threshold_checks
from test_health import LINK, SMALL


@pytest.mark.cuts_rdma
def test_a_failover_measures_a_real_pause(running_lab):
    """The hook holds the node's packets back for as long as the path is to be down."""
    lab = running_lab
    hook = lab.file("hook", f"""#!/bin/sh
case $1 in down) change='add dev {LINK} root pfifo limit 0' ;; up) change='del dev {LINK} root' ;; esac
ssh -o StrictHostKeyChecking=no admin@$SPARKLAB_NODES sudo tc qdisc $change
""")
    report = lab.sparklab("bench", "spark01", "--tests", "failover", "--failover-hook", f"sh {hook}",
                          "--seconds", "1", *SMALL, "--json", expect=3, timeout=400).json
    assert rows(report)["failover"]["max_ms"] > 1000
    assert threshold_checks(report) == {"failover": ("fail", ["spark01"])}
