"""Timing commands on ctl, for the benchmarks."""

import json
import statistics
from dataclasses import dataclass, fields

# Runs there, so that entering the host's namespaces is not counted.
STOPWATCH = """
import json, os, subprocess, sys, time
start = time.monotonic()
child = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
output = child.stdout.read()
_, status, used = os.wait4(child.pid, 0)
wall = time.monotonic() - start
print(json.dumps({"wall": wall, "cpu": used.ru_utime + used.ru_stime, "megabytes": used.ru_maxrss / 1024}))
if status:
    sys.stderr.buffer.write(output[-4000:])
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass
class Timing:
    """Seconds on the clock, and the processor time and peak memory on ctl."""

    wall: float
    cpu: float
    megabytes: float


def measure(lab, argv):
    command = ["/usr/bin/python3", "-IS", "-c", STOPWATCH, *argv]
    return Timing(**json.loads(lab.ctl.run(command, timeout=7200).stdout))


def median(timings):
    return Timing(*(statistics.median(getattr(one, field.name) for one in timings) for field in fields(Timing)))


def side_by_side(rounds, **contenders):
    """Calls the functions in turn, so that all meet the same load. Gives each one's median."""
    timings = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            timings[name].append(contender())
    return {name: median(each) for name, each in timings.items()}


def show(what, timing, reference=None):
    ratio = f"{timing.wall / reference.wall:7.2f} x" if reference else ""
    print(f"\n{what:<52} {timing.wall * 1000:9.1f} ms {timing.cpu * 1000:8.0f} ms cpu "
          f"{timing.megabytes:4.0f} MB {ratio}",
          end="", flush=True)
