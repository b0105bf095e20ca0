"""A user's links and renames lead no work of root's out of that user's folders."""

from support import ROOT, set_up, wait_until
from support.faults import check_records, converge
from support.terms import write_term

SECRET = "for root's eyes only"
# As the user, in each of the folders named: links that stay, and a folder that keeps turning into one.
MEDDLE = r"""
    for my $folder (@ARGV) {
        chdir $folder or die "$folder: $!";
        symlink('/precious', $_) or die "$_: $!" for qw(link .ssh .cache copy original swap.link);
        symlink('/precious/secret', $_) or die "$_: $!" for qw(file started sealed placed);
        mkdir 'swap' and open(my $file, '>', 'swap/secret') or die $!;
        opendir(my $handle, '.') or die $!;
        push @handles, $handle;
    }
    open(my $ready, '>', "/tmp/ready.$<");
    symlink('/precious', "/tmp/link.$<");
    until (-e '/tmp/stop') {
        for my $step ([qw(swap swap.real)], [qw(swap.link swap)], [qw(swap swap.link)], [qw(swap.real swap)]) {
            chdir $_ and rename($step->[0], $step->[1]) for @handles;
            select(undef, undef, undef, 0.005);
        }
    }
"""


def test_links_and_renames_lead_nowhere_from_onboarding_to_the_purge(make_lab):
    lab = set_up(make_lab(nodes=1, servers=2))
    node, hosts = lab.nodes[0], lab.servers + lab.nodes

    def precious():
        return [host.run("find /precious -printf '%p %U %G %m %i %n %C@\n'").stdout for host in hosts]

    def meddle(host, *folders):
        become = ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--init-groups"]
        process = host.spawn([*become, "perl", "-e", MEDDLE, *folders])
        wait_until(lambda: host.exists(f"/tmp/ready.{uid}") or not process.running)
        assert process.running, process.wait()
        return process

    lab.sparklab("user", "add", "ada", "--no-apply")
    lab.sparklab("term", "onboard", write_term(lab, {"cs1": {"roster": ["eve"]}}))
    eve = lab.sparklab("user", "show", "eve", "--json").json
    uid, here = eve["uid"], lab.host(eve["server"])
    [there] = set(lab.servers) - {here}
    for host in hosts:
        host.write("/precious/secret", SECRET, 0o600)
    before = precious()

    hand_in = f"{ROOT}/terms/fall/cs1/hand-in/eve"
    folders = {server: [f"{ROOT}/home/eve"] * (server is here) + [hand_in] * server.exists(hand_in)
               for server in lab.servers}
    assert hand_in in folders[here] + folders[there]
    with meddle(here, *folders[here]) as first, meddle(there, *folders[there]), meddle(node, "/scratch/eve") as third:
        lab.sparklab("user", "set", "eve", "--login", "mallory", "--quota", "1G", "--strict")
        assert node.exists("/scratch/mallory/link") and first.running and third.running
        lab.sparklab("node", "assign", node, "ada", "--strict", "--yes")
        assert node.run("ls -A /scratch /tmp").stdout.split() == ["/scratch:", "ada", "/tmp:"]
        # It may or may not catch the home at rest, but it must not copy what the links lead to.
        lab.sparklab("user", "move", "mallory", "--server", there, expect=(0, 1))
        assert there.run(["grep", "-rlD", "skip", SECRET, ROOT], check=False).stdout == ""
        for server in lab.servers:
            server.run("touch /tmp/stop")
        first.wait()

    # What the meddling has changed after the last copying is the administrator's to throw away.
    if lab.sparklab("user", "show", "mallory", "--json").json["server"] == there.name:
        here.run(["rm", "-rf", f"{ROOT}/home/mallory"])
    lab.sparklab("user", "move", "mallory", "--server", there)
    lab.sparklab("user", "remove", "mallory", "--no-apply")
    lab.sparklab("user", "archive", "mallory")
    assert SECRET not in there.run(f"zstdcat {ROOT}/archive/*.tar.zst").stdout
    lab.sparklab("user", "restore", "mallory")
    assert there.run(["readlink", f"{ROOT}/home/mallory/file"]).lines == ["/precious/secret"]
    lab.sparklab("user", "purge", "mallory", "--yes")
    converge(lab)
    check_records(lab)
    assert precious() == before
