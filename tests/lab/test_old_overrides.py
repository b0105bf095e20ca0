"""A site's copies of the scripts of 0.1.0 go on working, whatever has been renamed since."""

import re

import pytest

from support import CHECKOUT, results, set_up

OLD_NAMES = {"mark_pending": "owe", "is_pending": "is_owed", "clear_pending": "settle", "file_op": "clerk",
             "file_helper_program": "clerk_program", "checksums_program": "seals_program",
             "converge_and_save_check": "converge_and_keep_verdict", "say confirmed": "say settled"}


@pytest.fixture(scope="module")
def lab(make_module_lab):
    return set_up(make_module_lab(nodes=1))


@pytest.mark.parametrize("login, templates", [
    ("ada", ["host/common.sh", "host/files.sh"]),
    ("bob", ["host/accounts.sh", "node/main.sh", "node/evict.sh", "node/mounts.sh", "server/main.sh",
             "server/ganesha.sh"])])
def test_the_hosts_converge_with_copies_that_have_the_old_names(lab, login, templates):
    for name in templates:
        (lab.work / login / name).parent.mkdir(parents=True, exist_ok=True)
        text = (CHECKOUT / "templates" / name).read_text()
        lab.file(f"{login}/{name}", re.sub("|".join(OLD_NAMES), lambda new: OLD_NAMES[new[0]], text))
    lab.sparklab("config", "set", "lab.templates", lab.work / login)
    node = lab.host("spark01")

    lab.sparklab("user", "add", login)
    node.run(f"setsid runuser -u {login} -- sleep 600 </dev/null >/dev/null 2>&1 &")
    uid = node.run(f"id -u {login}").stdout.strip()
    node.run(f"pgrep -U {uid} sleep")
    lab.sparklab("user", "suspend", login, "--yes")
    node.run(f"! pgrep -U {uid} sleep")
    for host in node, lab.server:
        assert host.run("ls /var/lib/sparklab-host/owed").stdout == ""
    assert "changed" not in results(lab.sparklab("apply", "--json")).values()
