"""A server's groups change only after the running server has dropped the rules that are withdrawn."""

import pytest

from support import CHECKOUT, local_person, results, wait_until
from support.first_steps import add_node, add_server, enroll

RULES = "/etc/ganesha/site-rules.conf"
SHARE = "/lab/share/cs"
# The command runs under `timeout`, whose parent is the script.
RELOAD = ('if [ -e /run/doomed ]; then kill -KILL $(ps -o ppid= -p $PPID); exit 1; fi; '
          'echo >>/run/reloads; kill -HUP "$(cat /run/ganesha/ganesha.pid)"')
WITH_HEADING = (CHECKOUT / "examples/ganesha.template").read_text()
# This one gives an empty file when nothing is exported.
BARE = WITH_HEADING[WITH_HEADING.index("{{#export}}"):]


@pytest.fixture(params=[WITH_HEADING, BARE], ids=["with a heading", "bare"])
def lab(request, make_lab):
    lab = make_lab(nodes=1)
    lab.server.write(RULES, "")
    lab.server.append("/etc/ganesha/ganesha.conf", f'%include "{RULES}"\n')
    lab.sparklab("init")
    add_server(lab, lab.server, "--backend", "custom", "--exports-file", RULES, "--reload-command", RELOAD,
               "--template", lab.file("site.template", request.param))
    add_node(lab, lab.nodes[0])
    enroll(lab, lab.nodes)
    return lab


def test_new_groups_never_meet_rules_whose_withdrawal_was_cut_short(lab):
    node = lab.nodes[0]
    reader, newcomer = local_person(lab, "reader"), local_person(lab, "newcomer")
    lab.sparklab("export", "add", "cs")
    lab.sparklab("export", "grant", "cs", "--user", reader)
    wait_until(lambda: reader.nfs(node).can_list(SHARE))
    share = reader.nfs(node).resolve(SHARE)
    groups = lab.server.run(["id", "-G", newcomer.login]).stdout

    # Before, the newcomer has no grant; afterwards, no node.
    lab.sparklab("pool", "remove-node", "default", node, "--no-apply")
    lab.sparklab("export", "grant", "cs", "--user", newcomer, "--no-apply")
    lab.server.write("/run/doomed", "")
    # The second run finds the file as it should be, and the server still with the old rules.
    for _ in range(2):
        assert results(lab.sparklab("apply", "--json", expect=3))["nfs1"] == "failed"
        assert "Export_Id" not in lab.server.read(RULES) and reader.nfs(node).can_list(share)
        assert lab.server.run(["id", "-G", newcomer.login]).stdout == groups
        assert not newcomer.nfs(node).can_list(share)

    lab.server.run("rm /run/doomed")
    lab.sparklab("apply")
    wait_until(lambda: not reader.nfs(node).can_list(share))
    assert lab.server.run(["id", "-G", newcomer.login]).stdout != groups
    reloads = lab.server.read("/run/reloads")
    assert set(results(lab.sparklab("apply", "--json")).values()) == {"unchanged"}
    assert lab.server.read("/run/reloads") == reloads
