"""Kerberos on a lab's hosts."""

KEYTAB = "/etc/krb5.keytab"


def set_together(lab, settings, *options, expect=0):
    """Changes several settings, and applies them once."""
    *first, last = settings.items()
    for key, value in first:
        lab.sparklab("config", "set", key, value, "--no-apply")
    return lab.sparklab("config", "set", *last, *options, expect=expect)


def use_realm(lab, *options):
    """Has sparklab make the hosts' keytabs in the lab's MIT realm."""
    return set_together(lab, {
        "kerberos.realm": lab.kdc.realm,
        "kerberos.kdc": lab.kdc.host.address,
        "kerberos.admin_keytab": lab.kdc.admin.keytab,
        "kerberos.admin_principal": lab.kdc.admin.principal,
    }, *options)


def keytab_works(host, principal, keytab=KEYTAB):
    return host.run(["kinit", "-k", "-t", keytab, "-c", "MEMORY:", principal], check=False).ok


def key_versions(host, principal):
    entries = (line.split() for line in host.run(["klist", "-k"]).lines[3:])
    return sorted({int(version) for version, name in entries if name.startswith(principal)})
