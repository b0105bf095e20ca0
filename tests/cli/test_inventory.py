"""The inventory formats, read by the tools that they are for. tests/release has the heavy ones."""

import os

import pytest
import yaml
from support import Sparklab, awkward_lab, run


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    return awkward_lab.fill(Sparklab(tmp_path_factory.mktemp("inventory")))


def written(lab, format, *options):
    path = lab.folder / f"{format}.{'json' if format == 'prometheus' else 'ini'}"
    assert lab("inventory", "--format", format, "--output", path, *options).stdout == ""
    assert path.read_text() == lab("inventory", "--format", format, *options).stdout
    return path


def test_ansible_finds_hosts_and_pools_and_has_no_complaint(lab):
    result = run(["ansible-inventory", "--list", "-i", written(lab, "ansible")], env=lab.env)
    assert result.stderr == ""
    groups = {name: sorted(group["hosts"]) for name, group in result.json.items() if "hosts" in group}
    assert groups == {
        "servers": ["store-server"], "nodes": ["12h", "Spark03", "spark01", "spark02", "store"],
        "default": ["store"], "gpu_a": ["Spark03"], "gpu_a_": ["spark01", "spark02"],
        "pool_all": ["spark01", "spark02"], "pool_2nd": ["12h"]}
    hosts = result.json["_meta"]["hostvars"]
    assert hosts["store-server"] == {"ansible_host": "127.0.0.2", "ansible_user": "1_000", "ansible_port": 2222}
    assert hosts["Spark03"] == {**hosts["store-server"], "ansible_host": "fd00::3", "storage_address": "127.0.3.3",
                                "mac": "02:00:00:00:00:03", "sparklab_state": "ready"}


def test_ssh_takes_address_account_and_port(lab):
    path = written(lab, "ssh-config")
    understood = run(["ssh", "-F", path, "-G", "store-server"]).lines
    assert {"hostname 127.0.0.2", "user 1_000", "port 2222"} <= set(understood)
    assert "hostname fd00::3" in run(["ssh", "-F", path, "-G", "Spark03"]).lines


def in_own_network(script, *words):
    return run(["unshare", "--net", "--pid", "--fork", "--kill-child", "bash", "-ec",
                f"ip link set lo up\n{script}", "-", *words])


def test_dnsmasq_answers_for_the_hosts(lab):
    path = written(lab, "dnsmasq")
    answers = in_own_network("""
        dnsmasq --conf-file="$1" --no-resolv --no-hosts --user=root --pid-file= --log-facility=/dev/null
        dig +short @127.0.0.1 spark01 A spark03 AAAA 12h A store-server A""", path)
    assert answers.lines == ["127.0.1.1", "fd00::3", "127.0.1.5", "127.0.0.2"]
    assert [line for line in path.read_text().splitlines() if line.startswith("dhcp-host")] == [
        "dhcp-host=02:00:00:00:00:01,127.0.1.1,spark01",
        "dhcp-host=02:00:00:00:00:03,[fd00::3],Spark03",
        "dhcp-host=02:00:00:00:00:05,127.0.1.5"]


def test_prometheus_discovers_the_hosts(lab):
    targets = written(lab, "prometheus", "--port", "9400")
    config = lab.folder / "prometheus.yml"
    config.write_text(f"scrape_configs: [{{job_name: lab, file_sd_configs: [{{files: [{targets}]}}]}}]")
    found = run(["promtool", "check", "service-discovery", "--timeout=4s", config, "lab"]).json
    labels = {target["labels"]["instance"]: target["labels"] for target in found}
    assert len(labels) == 6 and labels["store-server"]["role"] == "server"
    assert labels["Spark03"]["__address__"] == "[fd00::3]:9400"
    assert labels["spark01"]["pools"] == ",gpu-a,all,"


def test_partitions_leave_out_assigned_and_unenrolled_nodes(lab):
    lines = written(lab, "slurm").read_text().splitlines()
    assert "NodeName=spark02 NodeAddr=127.0.1.2" in lines
    assert {"PartitionName=gpu-a Nodes=spark01", 'PartitionName=2nd Nodes=""',
            "PartitionName=pool_default Nodes=store Default=YES"} <= set(lines)


def test_volumes_mount_as_the_nodes_do_and_only_there(lab):
    volumes = {volume["metadata"]["name"]: volume["spec"]
               for volume in yaml.safe_load_all(written(lab, "kubernetes").read_text())}

    def nodes(name):
        [term] = volumes[name]["nodeAffinity"]["required"]["nodeSelectorTerms"]
        return term["matchExpressions"][0]["values"]

    second = "sparklab-imagenet.via-127-0-3-250"
    assert list(volumes) == ["sparklab-imagenet", second, "sparklab2-my-project.rw",
                             "sparklab2-my-project.via-127-0-3-250.rw", "sparklab-my-project"]
    first = volumes["sparklab-imagenet"]
    assert first["nfs"] == {"server": "127.0.2.250", "path": "/srv/data/CS 4800 {é} 'raw'", "readOnly": True}
    assert {"vers=4.2", "proto=rdma", "port=20049", "hard"} <= set(first["mountOptions"])
    assert first["capacity"] == {"storage": str(2 << 40)} and first["accessModes"] == ["ReadOnlyMany"]
    assert (nodes("sparklab-imagenet"), nodes(second)) == (["spark01", "store"], ["spark03"])
    assert volumes[second]["nfs"]["server"] == "127.0.3.250"
    assert "ReadWriteMany" in volumes["sparklab2-my-project.rw"]["accessModes"]


def test_an_export_without_a_server_is_named_and_left_out(small):
    result = small("inventory", "--format", "kubernetes")
    assert "imagenet is left out" in result.stderr and list(yaml.safe_load_all(result.stdout)) == []


@pytest.mark.parametrize("options, cause", [
    ([], "--format ansible|"),
    (["--format", "puppet"], "puppet"),
    (["--format", "slurm", "--port", "1"], "only for --format prometheus"),
    (["--format", "prometheus", "--port", "70000"], "70000"),
])
def test_bad_options_are_refused(lab, options, cause):
    result = lab("inventory", *options, expect=2)
    assert cause in result.stderr and result.stdout == ""


def test_output_goes_through_a_link_and_replaces_only_a_plain_file(lab, tmp_path):
    (tmp_path / "real").touch()
    (tmp_path / "link").symlink_to("real")
    os.mkfifo(tmp_path / "pipe")
    lab("inventory", "--format", "slurm", "--output", tmp_path / "link")
    assert (tmp_path / "real").read_text() == lab("inventory", "--format", "slurm", "--output", "-").stdout != ""
    assert "not a plain file" in lab("inventory", "--format", "slurm", "--output", tmp_path / "pipe", expect=2).stderr
    assert (tmp_path / "pipe").is_fifo() and (tmp_path / "link").is_symlink()
