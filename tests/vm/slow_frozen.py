"""Access is taken away while the server's filesystem is frozen, as for a snapshot."""

from support import ROOT, add_export
from support.health import broken
from vmlab.steps import add_people


def test_people_leave_groups_while_a_home_cannot_be_locked(running_lab):
    lab, node = running_lab, running_lab.nodes[0]
    leaver, stayer, suspended = add_people(lab, "frida", "fritz", "frost")
    share = add_export(lab, "thawed", "--user", stayer)
    lab.sparklab("export", "grant", "thawed", "--user", leaver, "--strict")
    leaver.ssh(node, f"cat {share}/data").expect(0)

    def reads_on_the_server(person):
        become = ["setpriv", "--reuid", person.uid, "--regid", person.uid, "--init-groups"]
        return lab.server.run([*become, "ls", f"{ROOT}/share/thawed"], check=False).ok

    assert reads_on_the_server(leaver)
    lab.sparklab("export", "revoke", "thawed", "--user", leaver, "--no-apply")
    lab.sparklab("user", "suspend", suspended, "--no-apply")
    with broken(lab.server, f"fsfreeze --freeze {ROOT}", f"fsfreeze --unfreeze {ROOT}"):
        assert "is it frozen?" in lab.sparklab("apply", lab.server, expect=3, timeout=400).stdout
        assert reads_on_the_server(stayer) and not reads_on_the_server(leaver)
        # The first run has left the server's lock free for the next.
        lab.sparklab("export", "revoke", "thawed", "--user", stayer, expect=3, timeout=400)
        assert not reads_on_the_server(stayer)
        # Nothing is left to change, but the lock that was tried may land at the thaw.
        lab.sparklab("user", "resume", suspended, "--no-apply")
        assert "still hangs" in lab.sparklab("apply", lab.server, expect=3, timeout=400).stdout
        lab.sparklab("user", "suspend", suspended, "--no-apply")

    lab.sparklab("apply")
    assert lab.server.run(["stat", "-c", "%u", suspended.stored_home]).lines == ["0"]
