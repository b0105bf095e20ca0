"""A node that is installed by hand while a reimage waits, in a lab with Kerberos."""

from support.first_steps import add_node, enroll
from support.realm import KEYTAB, keytab_works, use_realm
from support.reimage import wipe

PRINCIPAL = "host/spark01.lab.example"


def test_the_new_system_gets_new_keys_and_a_copy_of_the_old_is_void(make_lab):
    lab = make_lab(nodes=1, servers=0, kdc=True)
    [node] = lab.nodes
    lab.sparklab("init")
    use_realm(lab)
    add_node(lab, node)
    enroll(lab, [node])
    lab.ctl.write("/root/copy", node.read(KEYTAB))
    assert keytab_works(lab.ctl, PRINCIPAL, "/root/copy")

    reimage = "node", "reimage", node, "--method", "usb", "--yes", "--timeout", 1
    lab.sparklab(*reimage, expect=1)
    wipe(lab, node)
    enroll(lab, [node], "--reinstalled")
    assert "resuming at the step configure" in lab.sparklab(*reimage).stderr
    assert keytab_works(node, PRINCIPAL) and not keytab_works(lab.ctl, PRINCIPAL, "/root/copy")
