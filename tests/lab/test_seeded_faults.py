"""Faults on Ganesha. $SPARKLAB_FAULTS says how many in each lab, $SPARKLAB_LABS in how many labs, and
$SPARKLAB_SEED which."""

import pytest

from support import set_up
from support.campaign import Campaign
from support.faults import seeded, size, small_disk


class OnGanesha(Campaign):
    def full_disk(self, host, number):
        folder = self.dice.choice(["/etc/ganesha", "/var/lib/extrausers"])
        with small_disk(host, folder):
            self.with_action(host, number, f"cat /dev/zero >{folder}/filler")

    def hung_disk(self, host, number):
        """What a dead disk does to a process, but it can be ended."""
        self.with_action(host, number, '(sleep 5; kill -KILL "$2") & kill -STOP "$2"', "--config", "impatient.conf")


@pytest.mark.parametrize("part", range(size("SPARKLAB_LABS", 1)))
def test_no_fault_gives_a_wrong_read_or_loses_a_file(make_lab, part):
    lab = set_up(make_lab(nodes=1))
    OnGanesha(lab, lab.nodes[0], seeded(f"faults {part}")).run(size("SPARKLAB_FAULTS", 12))
