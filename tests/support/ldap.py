"""Changing an LDAP server as its manager, with OpenLDAP's tools."""

import base64
import contextlib
import re
from types import SimpleNamespace

from .process import decode, encode


def escape(value):
    """Escapes a value for a DN."""
    return re.sub(r'[,+"\\<>;=]|^[ #]| $', lambda match: f"\\{ord(match[0]):02X}", value)


def as_list(values):
    if values is None:
        return []
    return [values] if isinstance(values, (str, bytes, int)) else list(values)


def ldif_lines(name, values):
    values = (value if isinstance(value, bytes) else encode(str(value)) for value in as_list(values))
    return "".join(f"{name}:: {base64.b64encode(value).decode()}\n" for value in values)


def parse_ldif(text):
    for block in text.split("\n\n"):
        entry = {}
        for name, colons, value in re.findall(r"^([^#:\n]+)(::?) ?(.*)$", block, re.MULTILINE):
            value = decode(base64.b64decode(value)) if colons == "::" else value
            entry.setdefault(name, []).append(value)
        if "dn" in entry:
            yield entry


class LdapServer:
    """Has the fields that "lab info" gives: uri, base, ca_file, reader.dn and so on."""

    def __init__(self, host, info):
        self.host = host
        self.fqdn = info["host"]
        self._pending = None
        for key, value in info.items():
            if key != "host":
                setattr(self, key, SimpleNamespace(**value) if isinstance(value, dict) else value)

    def tool(self, name, *args, account=None, check=True, input=None):
        """Runs one of OpenLDAP's tools over TLS, by default as the manager."""
        account = account or self.manager
        bind = ["-x", "-H", self.ldaps_uri, "-D", account.dn, "-y", account.password_file]
        argv = ["env", f"LDAPTLS_CACERT={self.ca_file}", name, *bind, *args]
        return self.host.run(argv, check, input, timeout=600)

    def search(self, filter, *attributes, base=None):
        """Returns the entries, each a dict of lists."""
        options = ["-LLL", "-o", "ldif-wrap=no", "-b", base or self.base]
        return list(parse_ldif(self.tool("ldapsearch", *options, filter, *attributes).stdout))

    def load(self, ldif):
        """Applies LDIF; records without a changetype are added."""
        if self._pending is None:
            self._send(ldif)
        else:
            self._pending.append(ldif.rstrip("\n") + "\n")

    def _send(self, ldif):
        self.tool("ldapmodify", "-a", input=ldif)

    @contextlib.contextmanager
    def bulk(self):
        """Sends all the changes made in the block at its end, in one go."""
        self._pending = records = []
        try:
            yield self
        finally:
            self._pending = None
        self._send("\n".join(records))

    def add(self, dn, **attributes):
        self.load("".join(ldif_lines(k, v) for k, v in {"dn": dn, **attributes}.items()))
        return dn

    def change(self, dn, operation, **attributes):
        """The operation is "add", "delete" or "replace"."""
        parts = (f"{operation}: {k}\n{ldif_lines(k, v)}-\n" for k, v in attributes.items())
        self.load(ldif_lines("dn", dn) + "changetype: modify\n" + "".join(parts))

    def move(self, dn, rdn):
        head = ldif_lines("dn", dn) + "changetype: modrdn\n"
        self.load(head + ldif_lines("newrdn", rdn) + "deleteoldrdn: 1\n")

    def remove(self, dn):
        self.load(ldif_lines("dn", dn) + "changetype: delete\n")
