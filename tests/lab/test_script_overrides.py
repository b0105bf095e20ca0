"""A site's copies of the host scripts work, and one from another version skips no step unseen."""

import shutil

import pytest

from support import CHECKOUT, results, set_up


@pytest.fixture
def lab(make_lab):
    lab = set_up(make_lab(nodes=1))
    shutil.copytree(CHECKOUT / "templates", lab.work / "templates")
    lab.sparklab("config", "set", "lab.templates", lab.work / "templates")
    lab.sparklab("user", "add", "ada")
    return lab


def test_a_script_that_calls_what_is_gone_fails_until_it_is_copied_again(lab):
    node = lab.host("spark01")
    node.run("setsid runuser -u ada -- sleep 600 </dev/null >/dev/null 2>&1 &")
    uid = node.run("id -u ada").stdout.strip()
    script = lab.work / "templates/node/evict.sh"
    present = script.read_text()
    assert "clear_pending" in present
    script.write_text(present.replace("clear_pending", "settle"))

    failed = lab.sparklab("user", "suspend", "ada", "--strict", "--json", expect=3)
    assert results(failed)["spark01"] == "failed"
    assert "there is no settle: copy the scripts in lab.templates again" in failed.stdout

    script.write_text(present)
    lab.sparklab("apply")
    node.run(f"! pgrep -U {uid} sleep")
    assert "changed" not in results(lab.sparklab("apply", "--json")).values()
