"""People and groups in the lab's Samba domain."""

import struct

from .ldap import LdapServer, escape
from .process import encode

NORMAL_ACCOUNT = 0x200
NO_PASSWORD_NEEDED = 0x20
DISABLED = 0x2
SECONDS_FROM_1601_TO_1970 = 11644473600


def decode_sid(data):
    parts = struct.unpack(f"<{data[1]}I", data[8:])
    return "-".join(map(str, ["S", data[0], int.from_bytes(data[2:8], "big"), *parts]))


class ActiveDirectory(LdapServer):
    """A name is a DN, a SID, or the login or group name of an entry that was added here."""

    def __init__(self, host, info):
        super().__init__(host, info)
        self._dns = {}

    def dn(self, name):
        if name.startswith("S-1-"):
            return f"<SID={name}>"
        return name if "=" in name else self._dns[name]

    def add_person(self, login, uid=None, name=None, password=None, **attributes):
        """Returns the DN, which is made from the name. Only a given uid is stored."""
        self._dns[login] = f"CN={escape(name or login)},{self.people}"
        usual = {
            "objectClass": "user",
            "sAMAccountName": login,
            "userPrincipalName": f"{login}@{self.domain}",
            "displayName": name or login.title(),
            "mail": f"{login}@{self.domain}",
            "uidNumber": uid,
            "gidNumber": uid,
            "unicodePwd": password and f'"{password}"'.encode("utf-16-le"),
            "userAccountControl": NORMAL_ACCOUNT | (0 if password else NO_PASSWORD_NEEDED),
        }
        return self.add(self._dns[login], **{**usual, **attributes})

    def add_people(self, logins):
        with self.bulk():
            return [self.add_person(login) for login in logins]

    def add_group(self, name, members=(), **attributes):
        """Returns the DN. Members are people or groups."""
        self._dns[name] = f"CN={escape(name)},{self.groups}"
        usual = {"objectClass": "group", "sAMAccountName": name, "member": map(self.dn, members)}
        return self.add(self._dns[name], **{**usual, **attributes})

    def add_member(self, group, *members):
        self.change(self.dn(group), "add", member=map(self.dn, members))

    def remove_member(self, group, *members):
        self.change(self.dn(group), "delete", member=map(self.dn, members))

    def modify(self, name, /, **attributes):
        """Replaces attributes; None deletes one."""
        self.change(self.dn(name), "replace", **attributes)

    def delete(self, name):
        self.remove(self.dn(name))

    def rename(self, old, new):
        """Changes the account's name and DN; its GUID, SID and memberships stay."""
        dn = self._dns.pop(old)
        parent = self.people if dn.endswith(self.people) else self.groups
        self.move(dn, f"CN={escape(new)}")
        self._dns[new] = f"CN={escape(new)},{parent}"
        self.modify(new, sAMAccountName=new)
        if parent == self.people:
            self.modify(new, userPrincipalName=f"{new}@{self.domain}")

    def disable(self, login):
        self.modify(login, userAccountControl=NORMAL_ACCOUNT | NO_PASSWORD_NEEDED | DISABLED)

    def enable(self, login):
        self.modify(login, userAccountControl=NORMAL_ACCOUNT | NO_PASSWORD_NEEDED)

    def expire(self, login, at=1_000_000_000):
        """Sets the end of the account as a Unix time, by default long ago. None is never."""
        ticks = 0 if at is None else (int(at) + SECONDS_FROM_1601_TO_1970) * 10**7
        self.modify(login, accountExpires=ticks)

    def set_primary_group(self, login, group):
        """The person, not yet a member, becomes one without showing in the group's member list."""
        self.add_member(group, login)
        self.modify(login, primaryGroupID=self.sid_of(group).rsplit("-", 1)[1])

    def sid_of(self, name):
        entry = self.search("(objectClass=*)", "objectSid", base=self.dn(name))[0]
        return decode_sid(encode(entry["objectSid"][0]))

    def samba_tool(self, *args):
        return self.host.run(["/usr/local/lib/lab/domain", "tool", "/var/lib/lab-domain", *args])
