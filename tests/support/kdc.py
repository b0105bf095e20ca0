"""Principals in the lab's MIT realm."""

from types import SimpleNamespace


class Kdc:
    def __init__(self, host, info):
        self.host = host
        self.realm = info["realm"]
        self.reader = SimpleNamespace(**info["reader"])
        self.admin = SimpleNamespace(**info["admin"])

    def kadmin(self, *args):
        script = "/usr/local/lib/lab/directory"
        return self.host.run([script, "kadmin", "/var/lib/lab-directory", *args])

    def add_principal(self, name, password=None):
        self.kadmin("addprinc", *(["-pw", password] if password else ["-randkey"]), name)

    def write_keytab(self, name, path):
        """Writes the principal's present keys to a path under lab.work."""
        self.kadmin("ktadd", "-norandkey", "-k", path, name)
        return path

    def principals(self):
        return self.kadmin("listprincs").lines
