"""Faults at seeded steps of an apply, while a prober on a node keeps reading as the wrong people.

The records go from one state to another, and none of them lets mallory see the export "scans" from the
node, or sam his own home: whenever she has a grant or he is active, the node has no rule for that
folder. So a read succeeds only if a rule of one state meets the groups or homes of another.
"""

import collections
import contextlib
import itertools
import signal

from . import at_step
from .first_steps import ROOT
from .process import wait_until
from .program import judge
from .reports import results

CONFIG = "/etc/sparklab/sparklab.conf"
LOG = "/run/probes"
PROBER = """while [ ! -e "$1.stop" ]; do
    for url in "${@:2}"; do
        [[ $(timeout 2 nfs-ls "$url" 2>&1) =~ SEEN|NFS4ERR_[A-Z]* ]] && echo "$url $BASH_REMATCH"
    done
    sleep 0.05
done >>"$1"
"""
CONTENTS = f"cd {ROOT} && find home/ada home/sam share/scans -type f -exec sha256sum {{}} + | sort"


class Campaign:
    """`node` is enrolled, and runs on this machine's kernel, so that probing costs little.

    A subclass has the faults that depend on the kind of lab: full_disk and hung_disk.
    """

    # The share of the faults that each kind gets.
    KINDS = {"kill_executor": 30, "kill_step": 10, "kill_controller": 20, "cut_link": 8, "full_disk": 10,
             "hung_disk": 5, "reboot": 3, "second_command": 14}
    SHORT_TIMEOUT = 3

    def __init__(self, lab, node, dice):
        self.lab, self.node, self.dice = lab, node, dice
        self.place, self.is_granted, self.is_active = "shared", False, True
        self.newcomers = (f"new{number}" for number in itertools.count())
        self.most_steps = {lab.server: 30, node: 15}
        self.faults, self.hit = collections.Counter(), collections.Counter()
        self._furnish()
        for host in self.most_steps:
            at_step.prepare(host)
        lab.ctl.run(["cp", CONFIG, lab.work / "impatient.conf"])
        lab.sparklab("--config", "impatient.conf", "config", "set", "ssh.timeout", self.SHORT_TIMEOUT, "--no-apply")

    def _furnish(self):
        lab = self.lab
        self.record("user", "add", "ada", "bob", "mallory", "sam")
        self.record("export", "add", "scans")
        self.record("export", "grant", "scans", "--user", "ada")
        lab.sparklab("apply")
        lab.server.run(f"cd {ROOT} && for folder in home/ada home/sam share/scans; do"
                       " head -c 50000 /dev/urandom >$folder/SEEN; done && sync")
        self.contents = lab.server.run(CONTENTS).lines
        uids = {user["login"]: user["uid"] for user in lab.sparklab("user", "list", "--json").json}

        def url(login, path):
            client = lab.nfs(self.node, uids[login])
            return client.url(client.resolve(path))

        self.wrong = [url("mallory", "/lab/share/scans"), url("sam", "/lab/home/sam")]
        self.right = url("ada", "/lab/share/scans")
        # While he is still active: the prober can see what it looks for.
        assert "SEEN" in self.node.run(["nfs-ls", self.wrong[1]]).stdout
        self.set_active(False)
        lab.sparklab("apply")

    def record(self, *words):
        judge(self.lab.ctl.run(self.lab.sparklab_argv(*words, "--no-apply"), check=False), 0)

    def set_granted(self, wanted):
        if wanted != self.is_granted:
            self.record("export", "grant" if wanted else "revoke", "scans", "--user", "mallory")
        self.is_granted = wanted

    def set_active(self, wanted):
        if wanted != self.is_active:
            self.record("user", "resume" if wanted else "suspend", "sam")
        self.is_active = wanted

    def change_records(self):
        """No state on the way lets the prober in, either."""
        places = ["shared", "shared", "away", "away", "owned"]
        place = self.dice.choice([place for place in places if place != self.place])
        if self.place == "shared":
            self.record("pool", "remove-node", "default", self.node)
        if self.place == "owned":
            self.record("node", "release", self.node, "--yes")
        self.set_granted(place == "away" and self.dice.random() < 0.8)
        self.set_active(place != "shared" and self.dice.random() < 0.8)
        if place == "shared":
            self.record("pool", "add-node", "default", self.node)
        if place == "owned":
            self.record("node", "assign", self.node, "mallory", "--yes")
        if self.dice.random() < 0.1:
            self.record("user", "add", next(self.newcomers))
        self.place = place

    def apply(self, *options):
        return self.lab.ctl.spawn(self.lab.sparklab_argv(*options, "apply", "--json"))

    def apply_to_its_end(self, *options):
        with self.apply(*options) as command:
            return judge(command.wait(), (0, 3))

    @contextlib.contextmanager
    def paused_apply(self, host, number, *options):
        """Yields the command once the host has come to that step, or None if it has fewer."""
        with at_step.at_step(host, number, at_step.PAUSE) as self.steps, self.apply(*options) as command:
            wait_until(lambda: not command.running or host.exists(at_step.REACHED), timeout=400)
            if host.exists(at_step.REACHED):
                yield command
            else:
                judge(command.wait(), 0)
                yield None

    def with_action(self, host, number, action, *options):
        with at_step.at_step(host, number, action) as self.steps:
            self.apply_to_its_end(*options)

    def kill_executor(self, host, number):
        self.with_action(host, number, 'kill -KILL "$1" "$2"')

    def kill_step(self, host, number):
        self.with_action(host, number, 'kill -KILL "$2"')

    def kill_controller(self, host, number):
        with self.paused_apply(host, number) as command:
            if command:
                command.kill()
                assert command.wait().status == -signal.SIGKILL

    def cut_link(self, host, number):
        route = f"blackhole {self.lab.ctl.address}"
        try:
            self.with_action(self.lab.server, number, f"ip route add {route}", "--config", "impatient.conf")
        finally:
            self.lab.server.run(f"ip route del {route}", check=False)

    def reboot(self, host, number):
        """The power is cut, so what is not on disk is lost."""
        with self.paused_apply(self.lab.server, number, "--config", "impatient.conf") as command:
            if command:
                begun = self.lab.server.read(f"{at_step.FOLDER}/steps").split()
                self.lab.server.restart()
                judge(command.wait(), (0, 3))
        if command:
            self.steps = begun

    def second_command(self, host, number):
        with self.paused_apply(host, number) as first:
            if first:
                self.change_records()
                with self.apply() as second:
                    host.run(["touch", f"{at_step.FOLDER}/go-on"])
                    judge(second.wait(), (0, 3))
                judge(first.wait(), (0, 3))

    def one_fault(self):
        [kind] = self.dice.choices(list(self.KINDS), self.KINDS.values())
        is_for_any_host = kind.startswith("kill") or kind == "second_command"
        host = self.node if is_for_any_host and self.dice.random() < 0.2 else self.lab.server
        number = self.dice.randint(1, self.most_steps[host])
        self.change_records()
        print(f"{kind} before step {number} on {host}, on the way to {self.place}", flush=True)
        getattr(self, kind)(host, number)
        if len(self.steps) >= number:
            self.faults[kind] += 1
            self.hit[self.steps[number - 1]] += 1
        self.check_probes()

    def check_probes(self):
        """Also of the state in which the fault has left the server."""
        script = f'grep SEEN {LOG}; for url; do timeout 2 nfs-ls "$url" | grep SEEN && echo "$url"; done'
        assert not self.node.run(["bash", "-c", script, "-", *self.wrong], check=False).stdout, "a wrong read"

    def converge(self):
        """One apply is enough."""
        lab = self.lab
        assert set(results(self.apply_to_its_end().expect(0)).values()) <= {"changed", "unchanged"}
        assert set(results(lab.sparklab("plan", "--check", "--json")).values()) == {"unchanged"}
        assert lab.server.run(CONTENTS).lines == self.contents
        if self.place == "shared":
            wait_until(lambda: "SEEN" in self.node.run(["nfs-ls", self.right], check=False).stdout, timeout=200)

    def run(self, count):
        """Up to four faults in a row, each on the way to another state, and then one apply."""
        with self.node.spawn(["bash", "-c", PROBER, "-", LOG, *self.wrong]) as prober:
            while self.faults.total() < count:
                for _ in range(self.dice.randint(1, 4)):
                    self.one_fault()
                self.converge()
            self.node.run(["touch", f"{LOG}.stop"])
            prober.wait()
        self.check_probes()
        refusals = self.node.read(LOG).count(" NFS4ERR_")
        print(f"{self.faults.total()} faults: {dict(self.faults)}\nbefore the steps {dict(self.hit)}\n"
              f"{refusals} wrong reads were refused, and none succeeded")
        assert refusals
        self.lab.sparklab("db", "check")
        self.lab.sparklab("audit", "verify")
