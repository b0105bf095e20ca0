"""XFS project quotas, as a user on a node meets them."""

import time

import pytest

from support import wait_until
from vmlab.steps import add_people, host_detail

MIB = 1 << 20


@pytest.fixture(scope="module")
def lab(running_lab):
    return running_lab


@pytest.fixture(scope="module")
def quinn(lab):
    return add_people(lab, "quinn", options=["--quota", "4M"])[0]


def can_write(person, node, mib, path="big"):
    result = person.ssh(node, f"dd if=/dev/zero of={path} bs=1M count={mib} conv=fsync")
    assert result.ok or "No space left on device" in result.stderr, result.stderr
    person.ssh(node, f"truncate -s 0 {path}").expect(0)
    return result.ok


def size_in_df(person, node, path="."):
    return int(person.ssh(node, f"df -B1 --output=size {path}").expect(0).lines[-1])


def test_a_quota_holds_shows_in_df_and_can_be_raised_for_a_time(lab, quinn):
    node = lab.nodes[0]
    assert size_in_df(quinn, node) == 4 * MIB
    assert not can_write(quinn, node, 6)

    lab.sparklab("quota", "set", quinn, "10M")
    assert can_write(quinn, node, 6)

    ends = time.time() + 25
    lab.sparklab("quota", "set", quinn, "20M", "--until", time.strftime("%FT%TZ", time.gmtime(ends)))
    assert can_write(quinn, node, 12)
    wait_until(lambda: time.time() > ends)
    lab.sparklab("sync")
    assert size_in_df(quinn, node) == 10 * MIB
    assert not can_write(quinn, node, 12)


def test_the_largest_of_the_groups_quotas_applies_and_files_count_too(lab):
    for name, size in ("small-homes", "8M"), ("large-homes", "16M"):
        lab.sparklab("group", "add", name, "--quota", size, "--no-apply")
    gus, = add_people(lab, "gus", options=["--group", "small-homes", "--group", "large-homes"])
    assert size_in_df(gus, lab.nodes[0]) == 16 * MIB

    lab.sparklab("quota", "set", gus, "16M", "--files", "12")
    assert "No space left" in gus.ssh(lab.nodes[0], "touch f{1..12}").stderr
    row, = lab.sparklab("quota", "report", "--over", "100", "--json").json
    assert (row["name"], row["used_files"], row["percent"]) == ("gus", 12, 100)


def test_an_existing_folder_is_counted_and_its_links_are_not_followed(lab, quinn):
    lab.server.run("""set -e
        mkdir -p /srv/lab/old/deep /srv/lab/elsewhere
        head -c 3M /dev/zero | tee /srv/lab/old/deep/data >/srv/lab/elsewhere/data
        ln -s /srv/lab/elsewhere /srv/lab/old/link""")
    lab.sparklab("export", "add", "old", "--path", "/srv/lab/old", "--quota", "4M", "--no-apply")
    lab.sparklab("export", "grant", "old", "--user", quinn, "--rw", "--strict")
    assert not can_write(quinn, lab.nodes[0], 2, "/lab/share/old/more")

    rows = {row["name"]: row for row in lab.sparklab("quota", "report", "--json").json}
    assert 3 * MIB <= rows["old"]["used_bytes"] < 4 * MIB == rows["old"]["quota_bytes"]
    assert rows["store"]["promised_bytes"] >= 8 * MIB
    assert rows["store"]["quota_bytes"] == int(lab.server.run("df -B1 --output=size /srv/lab").lines[-1])
    assert "[###############.....]" in lab.sparklab("quota", "report").stdout


def test_a_limit_that_xfs_quota_only_claims_to_set_is_caught(lab, quinn):
    liar = '#!/bin/sh\ncase $* in *limit*) exit 0 ;; esac\nexec /tmp/xfs_quota "$@"\n'
    lab.server.write("/tmp/liar", liar, 0o755)
    lab.server.run("cp /usr/sbin/xfs_quota /tmp && mount --bind /tmp/liar /usr/sbin/xfs_quota")
    try:
        result = lab.sparklab("quota", "set", quinn, "30M", "--json", expect=3)
    finally:
        lab.server.run("umount /usr/sbin/xfs_quota")
    assert f"did not set the limit of {quinn.stored_home}" in host_detail(result, "store")["detail"]
    lab.sparklab("apply", "store")
    assert size_in_df(quinn, lab.nodes[0]) == 30 * MIB


def test_a_filesystem_without_prjquota_gets_advice(lab):
    lab.server.run("mkdir /srv/plain/loose")
    result = lab.sparklab("export", "add", "loose", "--path", "/srv/plain/loose", "--quota", "1G")
    assert "/srv/plain is mounted without prjquota: add that option" in result.stdout + result.stderr
    lab.sparklab("export", "remove", "loose")
