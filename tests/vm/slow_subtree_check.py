"""The exports get subtree_check while they are in use, as when a lab is upgraded from 0.1.0."""

from support import wait_until
from vmlab.steps import add_people


def test_a_job_goes_on_with_the_handles_that_it_has(running_lab):
    lab, node = running_lab, running_lab.nodes[0]
    lab.sparklab("config", "set", "nfs.subtree_check", "no", "--strict")
    try:
        person, = add_people(lab, "ursula")
        script = """set -e; mkdir deep; cd deep; echo zero >closed; cat closed; exec 3>>open; echo one >&3; touch ready
            until test -e /run/upgraded; do sleep .2; done
            echo two >&3; exec 3>&-; echo three >>open; echo more >>closed; sync open closed"""
        with lab.ctl.spawn(lab.ssh_argv(person.login, node, script, person.key)) as job:
            wait_until(lambda: lab.server.exists(f"{person.stored_home}/deep/ready"))
            lab.sparklab("config", "set", "nfs.subtree_check", "", "--strict")
            assert "no_subtree_check" not in lab.server.run("grep /srv/lab/home /var/lib/nfs/etab").stdout
            lab.server.run("sync && echo 3 >/proc/sys/vm/drop_caches")
            node.run("touch /run/upgraded")
            job.wait().expect(0)
    finally:
        lab.sparklab("config", "set", "nfs.subtree_check", "", "--strict")
    files = lab.server.run(f"cd {person.stored_home}/deep && cat open closed").lines
    assert files == ["one", "two", "three", "zero", "more"]
