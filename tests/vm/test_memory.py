"""The memory guard. Unmapped pages of a memfd stand in for a GB10's GPU memory: no RSS has them either."""

from support import wait_until
from vmlab.steps import add_people, as_user

NVIDIA_SMI = """#!/bin/sh
case "$*" in
*compute-apps*) cat /tmp/gpu-list 2>/dev/null || true ;;
*) echo '[N/A]' ;;
esac
"""
NEIGHBOUR = "import signal; held = b'x' * (120 << 20); open('/tmp/neighbour', 'w'); signal.pause()"
HOG = """
import os, time
memory = os.memfd_create("gpu")
for mib in range(8, 2048, 8):
    os.write(memory, bytes(8 << 20))
    with open("/tmp/gpu-list.new", "w") as listed:
        print(f"{os.getpid()}, {mib}", file=listed)
    os.rename("/tmp/gpu-list.new", "/tmp/gpu-list")
    time.sleep(0.1)
"""


def test_the_job_that_holds_the_memory_is_ended_and_its_owner_is_told(running_lab):
    lab, node = running_lab, running_lab.nodes[1]
    hugo, nadia = add_people(lab, "hugo", "nadia")
    node.write("/usr/local/bin/nvidia-smi", NVIDIA_SMI, 0o755)
    try:
        with node.spawn([*as_user(nadia).split(), "python3", "-c", NEIGHBOUR]) as neighbour:
            wait_until(lambda: node.exists("/tmp/neighbour"))
            # As sessions have it where ssh.service is protected from the kernel's killer.
            script = f'echo -1000 >/proc/self/oom_score_adj; {as_user(hugo)} python3 -c "$0"; echo $?'
            ended = node.run(["bash", "-c", script, HOG], timeout=240)
            assert ended.lines[-1] == "137" and neighbour.running
    finally:
        node.run("rm -f /usr/local/bin/nvidia-smi /tmp/gpu-list /tmp/neighbour")

    assert "Out of memory" not in node.run("dmesg").stdout
    assert "of it on the GPU" in hugo.ssh(node, "/etc/sparklab-node/welcome").expect(0).stdout
    assert "Memory" not in nadia.ssh(node, "/etc/sparklab-node/welcome").expect(0).stdout
    lab.sparklab("audit", "collect", node)
    event, = lab.sparklab("audit", "access", "--action", "out-of-memory", "--json").json
    assert (event["login"], event["node"]) == ("hugo", str(node)) and "python3 held" in event["detail"]
