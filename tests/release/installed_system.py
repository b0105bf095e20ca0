"""The ten-minute guide, followed on the system in $SPARKLAB_SYSTEM, which has no checkout."""

import os

from support import guide


def test_the_installed_program_runs_a_lab(make_lab):
    root = os.environ["SPARKLAB_SYSTEM"]
    lab = make_lab(nodes=2)
    # ctl has its own copy of the system, as of all this machine's files.
    lab.ctl.run(f"mount -t proc proc {root}/proc && mount --rbind /dev {root}/dev"
                f" && cp -a /root/.ssh {root}/root && cp /etc/hosts {root}/etc")
    guide.follow(lab, root)
    assert not lab.ctl.exists("/etc/sparklab")
