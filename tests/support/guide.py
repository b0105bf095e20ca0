"""Follows docs/ten-minutes.md in a lab of two nodes, as its reader would."""

import re
import shlex

from .first_steps import ROOT
from .lab import Key
from .people import Person
from .process import CHECKOUT
from .program import judge


def commands(lab, changes=()):
    """`changes` replace more of the guide's words, or the same by others."""
    text = (CHECKOUT / "docs/ten-minutes.md").read_text()
    words = {"10.0.0.2": lab.server.address, "10.0.0.11": lab.nodes[0].address,
             "10.0.0.[11-12]": f"{lab.nodes[0].address},{lab.nodes[1].address}",
             "--root /srv/lab": " ".join(["--root /srv/lab", *lab.SECURITY]),
             "ssh.user olive": "ssh.user admin", **dict(changes)}
    for written, real in words.items():
        text = text.replace(written, real)
    return re.findall(r"^    (\S.*)", text, re.MULTILINE)


def follow(lab, root="/"):
    """Types each command on a terminal of ctl, and agrees when asked. Returns ada, who can work."""
    def type_in(command):
        terminal = f"cd /root && script -qec {shlex.quote(command)} /dev/null"
        return judge(lab.ctl.run(["chroot", root, "bash", "-c", terminal], False, "yes\n"), 0)

    lab.ctl.write(f"{root}/root/.ssh/config", "StrictHostKeyChecking accept-new\n")
    shown = {command: type_in(command).stdout for command in commands(lab)}
    [uid] = re.findall(r"uid=(\d+)\(ada\)", "".join(shown.values()))
    ada = Person(lab, "ada", int(uid), Key(f"{root}/root/ada", None, None))
    first, second = lab.nodes

    assert ada.can_log_in(second)
    ada.nfs(first).write(f"{ada.home}/note", "mine")
    assert ada.nfs(second).read(f"{ada.home}/note") == "mine"
    lab.server.write(f"{ROOT}/share/imagenet/labels", "cat")
    assert ada.nfs(second).read("/lab/share/imagenet/labels") == "cat"
    assert not ada.nfs(second).can_write("/lab/share/imagenet/more")
    assert "lost his laptop" in shown["sudo sparklab audit log --subject bob"]
    return ada
