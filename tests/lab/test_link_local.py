"""A cable with link-local addresses carries the storage of the nodes that are on it, and of no others."""

from support import FIRST_CONTACT, ROOT, enroll, local_person, wait_until
from support.health import broken

REALM = "/etc/sparklab-realm"


def add_port(host, address):
    """Its cable leads to no server."""
    host.run(f"""ip link add eth9 type veth peer name far9 && ip link set eth9 up && ip link set far9 up &&
        ip address add {address}/16 dev eth9 scope link""")


def test_the_cable_carries_mounts_and_tickets_and_another_cable_is_passed_over(make_lab):
    lab = make_lab(nodes=2)
    server, (near, far) = lab.server, lab.nodes
    for host in server, near, far:
        host.run("ip address flush dev eth1")
    for host, address in (server, "169.254.40.1"), (near, "169.254.40.2"):
        host.run(f"ip address add {address}/16 dev eth1 scope link")
    add_port(near, "169.254.7.2")
    add_port(far, "169.254.40.3")
    lab.sparklab("init")
    lab.sparklab("server", "add", server, "--address", server.address, "--root", ROOT, "--security", "sys",
                 *FIRST_CONTACT)
    for node in lab.nodes:
        lab.sparklab("node", "add", node, "--address", node.address)
    told = enroll(lab, lab.nodes).stderr
    assert "169.254.40.3 is passed over" in told and told.count("passed over") == 1

    ada = local_person(lab, "ada")
    for node, target in (near, "169.254.40.1"), (far, server.address):
        assert f" {target}:/" in node.read("/etc/sparklab-node/auto.home").replace("\t", " ")
        assert ada.nfs(node).can_list(ada.home)
    assert "may lack the link-local" in lab.sparklab("node", "reimage", near, "--method", "usb", "--dry-run").stderr

    with broken(near, "ip route add 169.254.40.0/24 dev eth9", "ip route del 169.254.40.0/24"):
        assert "reaches 169.254.40.1 from 169.254.7.2" in lab.sparklab("apply", expect=3).stdout
    with broken(near, "ip address flush dev eth1", "ip address add 169.254.40.2/16 dev eth1 scope link && "
                "ip link set eth9 down"):
        lab.sparklab("apply", expect=3)
    assert lab.sparklab("node", "show", near, "--json").json["storage_address"] == "169.254.40.2"

    server.run("sed -i /NFS_KRB5/,/}/d /etc/ganesha/ganesha.conf")
    lab.sparklab("server", "set", server, "--security", "krb5", "--realm", "lab", "--yes")
    keytab = "/var/lib/sparklab-host/keys/by-uid/0.keytab"
    with server.spawn(f"KRB5_CONFIG={REALM}/kdc.conf KRB5_KDC_PROFILE={REALM}/kdc.conf exec krb5kdc -n") as kdc:
        near.run("ip link set eth0 down")
        wait_until(lambda: near.run(f"""export KRB5_CONFIG={REALM}/krb5.conf KRB5CCNAME=/run/ticket
            kinit -k -t {keytab} "$(klist -k {keytab} | awk 'END {{ print $2 }}')" """, check=False).ok)
        kdc.kill()
