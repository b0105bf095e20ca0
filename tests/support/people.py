"""People who log in and use their files."""

from dataclasses import dataclass

from .lab import Key, Lab
from .first_steps import ROOT

SSH_REFUSED = 255


@dataclass
class Person:
    lab: Lab
    login: str
    uid: int
    key: Key

    def __str__(self):
        return self.login

    @property
    def home(self):
        """The home's path on a node."""
        return f"/lab/home/{self.login}"

    @property
    def stored_home(self):
        """The home's path on the server."""
        return f"{ROOT}/home/{self.login}"

    def ssh(self, node, command="true"):
        return self.lab.ssh(self.login, node, command, key=self.key)

    def can_log_in(self, node):
        """False only if sshd answered and said no."""
        result = self.ssh(node, "id -u")
        if result.status == SSH_REFUSED and "connect to host" not in result.stderr:
            return False
        assert result.expect(0).lines[-1] == str(self.uid)
        return True

    def nfs(self, node):
        return self.lab.nfs(node, self.uid)

    def start_job(self, node):
        """Leaves a process running there, as after a logout."""
        self.ssh(node, "setsid -f sleep 9999 </dev/null >/dev/null 2>&1").expect(0)
        assert self.has_job(node)

    def has_job(self, node):
        return str(self.uid) in self.lab.host(node).run("ps -e -o ruid=").stdout.split()


def local_person(lab, login, *options):
    """Adds a user with a new SSH key. The options are those of `user add`."""
    key = lab.new_key(login)
    lab.sparklab("user", "add", login, "--ssh-key", key.public_path, *options)
    return Person(lab, login, lab.sparklab("user", "show", login, "--json").json["uid"], key)


def directory_person(lab, login, **attributes):
    """Puts a person with a new SSH key in the directory; sparklab is not told."""
    key = lab.new_key(login)
    return Person(lab, login, lab.directory.add_person(login, key=key, **attributes), key)
