"""Homes on the kernel's NFS server, over RDMA, and what a user finds at a login."""

import pytest

from support import wait_until
from vmlab.steps import add_people, logind_sessions, mount_options


@pytest.fixture(scope="module")
def lab(running_lab):
    return running_lab


@pytest.fixture(scope="module")
def hana(lab):
    return add_people(lab, "hana")[0]


def test_the_stack_is_detected(lab):
    server = lab.sparklab("server", "show", "store", "--json").json
    assert [server[key] for key in ("backend", "transport", "quota_backend")] == ["knfsd", "rdma", "xfs"]
    assert int(lab.server.read("/proc/fs/nfsd/threads")) >= 16


def test_a_file_follows_its_owner_over_rdma(lab, hana):
    first, second = lab.nodes
    assert hana.ssh(first, "pwd && echo hello >note").expect(0).lines == [hana.home]
    assert hana.ssh(second, "cat note").expect(0).lines == ["hello"]
    assert lab.server.run(["stat", "-c", "%u %a", hana.stored_home]).lines == [f"{hana.uid} 700"]
    for node in lab.nodes:
        assert {"proto=rdma", "port=20049", "hard", "vers=4.2"} <= mount_options(node, hana.home)
        assert "xprt:\trdma" in node.read("/proc/self/mountstats")


def test_mounts_read_far_ahead_and_nodes_have_ids_of_their_own(lab, hana):
    for node in lab.nodes:
        read_ahead = hana.ssh(node, "cat /sys/class/bdi/$(mountpoint -d ~)/read_ahead_kb").expect(0)
        assert read_ahead.lines == ["16384"]
    names = lab.server.run("grep -h '^name:' /proc/fs/nfsd/clients/*/info").lines
    assert len({name.split("/")[0] for name in names if "sparklab-" in name}) == 2


def test_caches_and_containers_go_to_local_scratch(lab, hana):
    node = lab.nodes[0]
    scratch = f"/scratch/{hana}"
    answer = hana.ssh(node, 'echo "$TRITON_CACHE_DIR"; stat -c "%u %a" "$SCRATCH"').expect(0)
    assert answer.lines == [f"{scratch}/cache/triton", f"{hana.uid} 700"]

    with logind_sessions(node):
        hana.ssh(node, f"podman unshare sh -c 'cd {scratch} && touch inner && chown 1000 inner'").expect(0)
    start = int(node.run(f"grep ^{hana}: /etc/subuid").stdout.split(":")[1])
    assert node.run(["stat", "-c", "%u", f"{scratch}/inner"]).lines == [str(start + 999)]
    assert node.exists(f"{scratch}/containers/overlay")
    assert not lab.server.exists(f"{hana.stored_home}/.local/share/containers/storage")
    assert lab.ssh("admin", node, 'echo "${SCRATCH-unset}"', check=True).lines == ["unset"]


def test_a_models_export_is_the_shared_model_cache(lab, hana):
    lab.sparklab("export", "add", "hub", "--kind", "models", "--no-apply")
    lab.sparklab("export", "grant", "hub", "--user", hana, "--rw", "--strict")
    hana.ssh(lab.nodes[0], 'test -z "$HF_HOME" && echo weights >"$HF_HUB_CACHE/model"').expect(0)
    assert hana.ssh(lab.nodes[1], 'cat "$HF_HUB_CACHE/model"').expect(0).lines == ["weights"]
    assert lab.server.read("/srv/lab/share/hub/model") == "weights\n"


def test_the_sites_own_export_is_untouched(lab, hana):
    assert lab.server.read("/etc/exports") == lab.site_exports
    notice = lab.nodes[0].run(f"""set -e
        mount -o proto=rdma,port=20049 {lab.server.storage_address}:/srv/plain/site /mnt
        cat /mnt/notice
        umount /mnt""")
    assert notice.lines == ["by hand"]


def test_a_second_apply_changes_nothing(lab, hana):
    assert {host["result"] for host in lab.sparklab("apply", "--json").json["hosts"]} == {"unchanged"}


def test_a_suspension_takes_effect_now_even_where_no_node_answers(lab):
    sam, = add_people(lab, "sam")
    answering, deaf = lab.nodes
    for node in lab.nodes:
        sam.ssh(node, "echo private >note").expect(0)
        with logind_sessions(node):
            sam.start_job(node)
    as_sam = ["setpriv", "--reuid", sam.uid, "--regid", sam.uid, "--clear-groups"]
    write = [*as_sam, "touch", f"{sam.home}/late"]

    deaf.stop("ssh")
    try:
        assert lab.sparklab("user", "suspend", sam, "--json").json["pending"] == [str(deaf)]
        assert "Permission denied" in deaf.run(write, check=False).stderr
        assert not sam.has_job(answering) and not sam.can_log_in(answering)
    finally:
        deaf.start("ssh")
    lab.sparklab("apply")
    assert not sam.has_job(deaf) and not sam.can_log_in(deaf)

    lab.sparklab("user", "resume", sam, "--strict")
    assert sam.ssh(deaf, "cat note").expect(0).lines == ["private"]


def test_a_file_that_is_moved_while_it_is_open_stays_usable(lab, hana):
    script = """set -e; mkdir from to; exec 3<>from/file; echo one >&3; mv from/file to; rmdir from; touch moved
        until test -e /run/dropped; do sleep .2; done; echo two >&3; sync to/file"""
    with lab.ctl.spawn(lab.ssh_argv(hana.login, lab.nodes[0], script, hana.key)) as writer:
        wait_until(lambda: lab.server.exists(f"{hana.stored_home}/moved"))
        lab.server.run("sync && echo 3 >/proc/sys/vm/drop_caches")
        lab.nodes[0].run("touch /run/dropped")
        writer.wait().expect(0)
    assert hana.ssh(lab.nodes[1], "cat to/file").lines == ["one", "two"]
