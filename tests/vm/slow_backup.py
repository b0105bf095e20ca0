"""The disaster drill with the kernel's server, quotas and the lab's own realm."""

import pytest

from support import FIRST_CONTACT, ROOT, wait_until
from support.backup import fill, journal_rows, lose_controller, picture, vault_on_controller
from support.first_steps import add_hosts, use_directory
from support.people import directory_person
from support.sssd import use_node_account
from support.terms import write_term

MIB = 1 << 20
SLOW = 600
ADA, BOB, DATA = (f"{ROOT}/{name}" for name in ["home/ada", "home/bob", "share/data"])


@pytest.fixture
def prepare_server():
    """Gives a stock server its filesystem at ROOT. That is XFS already."""
    return lambda server: None


def test_a_new_controller_and_an_empty_server_become_the_same_lab(stock_vm_lab, prepare_server):
    lab, store, node = stock_vm_lab, stock_vm_lab.server, stock_vm_lab.nodes[0]
    prepare_server(store)
    lab.sparklab("init")
    use_directory(lab)
    use_node_account(lab)
    add_hosts(lab)
    ada, bob, tess = (directory_person(lab, login) for login in ["ada", "bob", "tess"])
    lab.sparklab("export", "add", "data", "--no-apply")
    term = write_term(lab, {"ml200": {"roster": ["ada", "bob"], "staff": "tess"}})
    lab.sparklab("term", "onboard", term, "--no-apply")
    lab.sparklab("export", "grant", "data", "--user", "ada", "--no-apply")
    lab.sparklab("quota", "set", "ada", "4M")
    fill(store, ADA, ada.uid)
    fill(store, DATA, ada.uid)
    store.run(f"head -c 2M /dev/urandom >{BOB}/big")
    ada.ssh(node, "echo kept >note && echo done >/lab/share/ml200/hand-in/ada/answer").expect(0)
    lab.sparklab("quota", "set", "bob", "1M", "--no-apply")
    lab.sparklab("user", "suspend", "bob", "--no-apply")
    access = vault_on_controller(lab, "/srv/vault")
    lab.sparklab("backup", "set", *access, timeout=SLOW)

    folders = [ADA, BOB, DATA, lab.sparklab("export", "show", "ml200", "--json").json["path"]]
    before, journal = picture(lab, store, folders), journal_rows(lab)
    lose_controller(lab)
    for unit in ["sparklab-files-backup", "sparklab-files-check"]:
        store.run(f"systemctl is-active {unit}.timer")
        done = store.run(f"systemctl start {unit}; status=$?; journalctl -o cat -u {unit}; exit $status", timeout=SLOW)
        print(done.stdout)
        assert "read live" not in done.stdout

    # The node has the home mounted when the server goes.
    ada.ssh(node, "cat note").expect(0)
    lab.reset(store)
    store.run("rm /etc/ssh/ssh_host_* && ssh-keygen -q -N '' -t ed25519 -f /etc/ssh/ssh_host_ed25519_key"
              " && systemctl restart ssh")
    prepare_server(store)
    print(lab.sparklab("backup", "restore", *access, *FIRST_CONTACT, timeout=SLOW))

    assert picture(lab, store, folders) == before and journal_rows(lab)[:len(journal)] == journal
    wait_until(lambda: ada.ssh(node, f"cat {ada.home}/note").lines == ["kept"], timeout=180)
    assert tess.ssh(lab.nodes[1], "cat /lab/share/ml200/hand-in/ada/answer").lines == ["done"]
    assert not bob.can_log_in(node)
    size, used = map(int, ada.ssh(node, "df -B1 --output=size,used .").expect(0).lines[-1].split())
    assert size == 4 * MIB and used > 0
    assert not ada.ssh(node, "dd if=/dev/zero of=big bs=1M count=6 conv=fsync").ok
