"""Units that left the factory with the same SSH host keys and machine-id."""

from support.first_steps import add_node, enroll


def identity(node):
    return node.run("cut -d' ' -f2 /etc/ssh/ssh_host_{ed25519,ecdsa}_key.pub; cat /etc/machine-id").lines


def test_enrolment_says_so_and_renews_them(make_lab):
    lab = make_lab(nodes=4, servers=0)
    first, second, third, unique = lab.nodes
    factory, own = identity(first), identity(unique)
    image = first.run("tar -c /etc/ssh/ssh_host_* /etc/machine-id").stdout
    for node in second, third:
        node.run("tar -x -C /", input=image)
        node.restart("sshd")
    lab.sparklab("init")
    for node in lab.nodes:
        add_node(lab, node)

    assert "cloned" not in enroll(lab, [first, unique]).stderr
    said = enroll(lab, [second]).stderr
    assert "spark02 has the same SSH host key as spark01" in said
    assert "spark02 has the same machine-id as spark01" in said
    # By now no other node has that key.
    assert "spark03 has the same SSH host key as earlier nodes had" in enroll(lab, [third]).stderr

    values = [value for node in lab.nodes for value in identity(node)]
    assert len(set(values)) == len(values) and not set(factory[:2]) & set(values)
    assert identity(unique) == own
    lab.sparklab("node", "run", "spark[01-04]", "--", "true")
    assert "cloned" not in enroll(lab, lab.nodes).stderr
