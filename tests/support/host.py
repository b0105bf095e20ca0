"""One host of a lab."""

from .process import TIMEOUT, Process, run


class Host:
    def __init__(self, lab_command, name, role, address, storage_addresses):
        self._lab_command = lab_command
        self.name = name
        self.role = role
        self.address = address
        self.storage_addresses = storage_addresses

    def __str__(self):
        return self.name

    def __repr__(self):
        return f"Host({self.name})"

    @property
    def storage_address(self):
        return self.storage_addresses[0]

    def argv(self, command):
        """What runs the command there as root. A string is a shell script; a list is not."""
        words = ["bash", "-c", command] if isinstance(command, str) else command
        return [*self._lab_command, "exec", self.name, *words]

    def run(self, command, check=True, input=None, timeout=TIMEOUT):
        __tracebackhide__ = True
        return run(self.argv(command), check, input, timeout, cwd="/")

    def spawn(self, command):
        """Starts the command in the background; as a context manager, kills it at the end."""
        return Process(self.argv(command), cwd="/")

    def read(self, path):
        return self.run(["cat", "--", path]).stdout

    def write(self, path, text, mode=None):
        """Writes the file in place, making its folder if need be."""
        self.run(["sh", "-c", 'mkdir -p "$(dirname "$1")" && cat >"$1"', "-", path], input=text)
        if mode is not None:
            self.run(["chmod", f"{mode:o}", path])

    def append(self, path, text):
        self.run(["sh", "-c", 'cat >>"$1"', "-", path], input=text)

    def exists(self, path):
        return self.run(["sh", "-c", 'test -e "$1" && echo y || echo n', "-", path]).lines == ["y"]

    def stop(self, service=""):
        """Cuts the power, or stops one service."""
        run([*self._lab_command, "stop", self.name, service])

    def start(self, service=""):
        run([*self._lab_command, "start", self.name, service])

    def restart(self, service=""):
        run([*self._lab_command, "restart", self.name, service])
