import time, os
import test_audit_scale as s
from support.audit import SPOOL
from support.first_steps import set_up
def test_it(make_lab):
    lab = make_lab(nodes=0)
    lab.server.start("syslog"); lab.server.restart("sshd")
    lab.sparklab("init", "--state-dir", lab.work / "state")
    set_up(lab)
    spool = lab.work.parent / "hosts" / lab.server.name / "srv/spool"
    spool.mkdir(); lab.server.run(["ln", "-s", "/srv/spool", SPOOL])
    start = int(time.time() * 1000) - s.YEAR_MS
    s.write_spool(spool, 0, 500_000, list(range(70000, 71000)), start)
    s.show("collect", s.measure(lab, "audit", "collect"))
