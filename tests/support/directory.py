"""People and groups in the lab's OpenLDAP."""

import itertools

from .ldap import LdapServer, escape


class Directory(LdapServer):
    """A name is a DN, a group that was added here, or else a login."""

    DATABASE = "olcDatabase={1}mdb,cn=config"

    def __init__(self, host, info):
        super().__init__(host, info)
        self.uids = {}
        self._kinds = {}
        self._next_uid = itertools.count(10001)
        self._next_gid = itertools.count(500001)

    def person_dn(self, login):
        return f"uid={escape(login)},{self.people}"

    def group_dn(self, name):
        return f"cn={escape(name)},{self.groups}"

    def dn(self, name):
        if "=" in name:
            return name
        return self.group_dn(name) if name in self._kinds else self.person_dn(name)

    def add_person(self, login, uid=None, name=None, key=None, password=None, **attributes):
        """Returns the uid. Further attributes override the usual ones; None leaves one out."""
        uid = self.uids[login] = next(self._next_uid) if uid is None else uid
        name = name or login.title()
        usual = {
            "objectClass": ["inetOrgPerson", "posixAccount", "ldapPublicKey", "extensibleObject"],
            "uid": login,
            "cn": name,
            "sn": name.split()[-1],
            "uidNumber": uid,
            "gidNumber": uid,
            "homeDirectory": f"/home/{login}" if login.isascii() else "/home/other",
            "loginShell": "/bin/bash",
            "mail": f"{login}@lab.example" if login.isascii() else None,
            "sshPublicKey": getattr(key, "public", key),
            "userPassword": password,
        }
        self.add(self.person_dn(login), **{**usual, **attributes})
        return uid

    def add_people(self, logins):
        with self.bulk():
            return [self.add_person(login) for login in logins]

    def add_group(self, name, members=(), kind="posixGroup", **attributes):
        """Returns the DN. A "posixGroup" lists logins; a "groupOfNames" lists DNs, and nests."""
        classes = {"posixGroup": [kind], "groupOfNames": [kind, "extensibleObject"]}[kind]
        usual = {"objectClass": classes, "cn": name, "gidNumber": next(self._next_gid)}
        usual.update(self._members(kind, members))
        self._kinds[name] = kind
        return self.add(self.group_dn(name), **{**usual, **attributes})

    def add_member(self, group, *members):
        self.change(self.group_dn(group), "add", **self._members(self._kinds[group], members))

    def remove_member(self, group, *members):
        self.change(self.group_dn(group), "delete", **self._members(self._kinds[group], members))

    def _members(self, kind, names):
        if kind == "posixGroup":
            return {"memberUid": list(names)}
        return {"member": [self.dn(name) for name in names]}

    def modify(self, name, /, **attributes):
        """Replaces attributes; None deletes one."""
        self.change(self.dn(name), "replace", **attributes)

    def delete(self, name):
        """Groups keep naming the entry, as they do on a server with no referential integrity."""
        self.remove(self.dn(name))
        self._kinds.pop(name, None)

    def rename(self, old, new):
        """Renames a person or a group, keeping its entryUUID and its memberships."""
        old_dn = self.dn(old)
        if old in self._kinds:
            self.move(old_dn, f"cn={escape(new)}")
            self._kinds[new] = self._kinds.pop(old)
        else:
            self.move(old_dn, f"uid={escape(new)}")
            self.uids[new] = self.uids.pop(old, None)
            self._replace_everywhere("memberUid", old, new)
        self._replace_everywhere("member", old_dn, self.dn(new))

    def _replace_everywhere(self, attribute, old, new):
        value = "".join(f"\\{byte:02x}" for byte in old.encode())
        for group in self.search(f"({attribute}={value})", "dn"):
            self.change(group["dn"][0], "add", **{attribute: new})
            self.change(group["dn"][0], "delete", **{attribute: old})

    def lock(self, login):
        self.modify(login, pwdAccountLockedTime="000001010000Z")

    def unlock(self, login):
        self.modify(login, pwdAccountLockedTime=None)

    def configure(self, **attributes):
        """Replaces settings of the database, such as olcLimits or olcAccess."""
        self.change(self.DATABASE, "replace", **attributes)

    def log(self):
        """slapd's log, with a line for each bind and search."""
        return self.host.read("/var/log/slapd.log")
