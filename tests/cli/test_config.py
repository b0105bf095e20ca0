"""The config file."""

import os

import pytest

BY_HAND = """
# The link to the lab is slow.
[ssh]
; seconds
timeout = 60

# The end.
"""


@pytest.fixture
def edited(empty):
    empty.config.write_text(empty.config.read_text() + BY_HAND)
    return empty


def test_set_changes_one_line_and_keeps_the_comments(edited):
    before = edited.config.read_text()
    edited("config", "set", "ssh.timeout", "90")
    assert edited.config.read_text() == before.replace("timeout = 60", "timeout = 90")


def test_a_new_setting_joins_its_section(edited):
    before = edited.config.read_text()
    edited("config", "set", "ssh.parallel", "8")
    edited("config", "set", "sync.max_removals", "10%")
    assert edited.config.read_text() == (
        before.replace("timeout = 60\n", "timeout = 60\nparallel = 8\n")
        + "\n[sync]\nmax_removals = 10%\n")


def test_the_empty_value_restores_the_default(edited):
    edited("config", "set", "ssh.timeout", "")
    setting = edited.json("config", "get", "ssh.timeout")
    assert setting["value"] == setting["default"] != "60"


@pytest.mark.parametrize("value", ["cn=Lab # 4,dc=example", "cn=a ; b", "cn=O'Brien", '"quoted"', "[x]"])
def test_a_value_comes_back_as_it_was_given(empty, value):
    empty("config", "set", "directory.bind_dn", value)
    assert empty("config", "get", "directory.bind_dn").lines == [value]


def test_set_keeps_the_mode_and_group_and_follows_a_link(empty):
    real = empty.config.rename(empty.folder / "real.conf")
    real.chmod(0o640)
    os.chown(real, -1, 4242)
    empty.config.symlink_to(real)
    empty("config", "set", "ssh.timeout", "90")
    assert "timeout = 90" in real.read_text()
    assert empty.config.is_symlink() and real.stat().st_mode & 0o777 == 0o640
    assert real.stat().st_gid == 4242


@pytest.mark.parametrize("line, named", [
    ("timeot = 5", "ssh.timeot"), ("timeout = soon", "soon"), ("timeout", "name = value"),
])
def test_a_mistake_in_the_file_is_named_by_its_line(sparklab, line, named):
    sparklab.config.write_text(f"# settings\n[ssh]\n{line}\n")
    message = sparklab("config", "list", expect=2).stderr
    assert f"{sparklab.config}:3:" in message and named in message


def test_the_option_goes_before_the_environment(edited):
    other = edited.file("other.conf", "[ssh]\ntimeout = 7\n")
    assert edited("config", "get", "ssh.timeout").lines == ["60"]
    assert edited("--config", other, "config", "get", "ssh.timeout").lines == ["7"]


def test_the_records_cannot_be_left_behind(empty):
    before = empty.snapshot()
    empty("config", "set", "lab.state_dir", empty.folder / "elsewhere", expect=4)
    empty("init", "--state-dir", "elsewhere", expect=2)
    assert empty.snapshot() == before
