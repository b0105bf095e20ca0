"""SSSD on a lab's nodes."""

from .process import wait_until

CONF = "/etc/sssd/sssd.conf"
NODE_PASSWORD = "nodes; #own = pass'word"

# What pam-auth-update makes of libpam-sss.
COMMON_AUTH = """\
auth [success=2 default=ignore] pam_unix.so nullok
auth [success=1 default=ignore] pam_sss.so use_first_pass
auth requisite pam_deny.so
auth required pam_permit.so
"""
COMMON_ACCOUNT = """\
account [success=1 new_authtok_reqd=done default=ignore] pam_unix.so
account requisite pam_deny.so
account required pam_permit.so
account sufficient pam_localuser.so
account [default=bad success=ok user_unknown=ignore] pam_sss.so
"""


def use_node_account(lab):
    """Gives the nodes an account of their own in OpenLDAP, which makes sparklab configure SSSD."""
    directory = lab.directory
    dn = f"cn=nodes,{directory.base}"
    if not directory.search("(cn=nodes)", "dn"):
        directory.add(dn, objectClass="person", cn="nodes", sn="nodes", userPassword=NODE_PASSWORD)
    lab.sparklab("config", "set", "sssd.password_file", lab.file("nodes.password", NODE_PASSWORD),
                 "--no-apply")
    lab.sparklab("config", "set", "sssd.bind_dn", dn)


def start_sssd(node, login):
    """In the namespace lab: starts SSSD afresh, and returns its entry for the login."""
    node.restart()
    node.write("/etc/pam.d/common-auth", COMMON_AUTH)
    node.write("/etc/pam.d/common-account", COMMON_ACCOUNT)
    node.run("rm -f /var/lib/sss/db/* /var/lib/sss/mc/*; sssd --daemon &>/var/log/sssd.log")
    ask = ["getent", "--service=sss", "passwd", login]
    return wait_until(lambda: node.run(ask, check=False).stdout, what="SSSD's answer").split(":")
