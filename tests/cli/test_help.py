"""Help, examples and suggestions, for every command that the program has."""

import re
import shlex

import pytest
from support import CHECKOUT, PROGRAM, run
from support.helps import command_of, section
from support.program import judge


def reaches_the_settings(sparklab, words):
    """Whether the parser and the library take the words. The config stops all that follows."""
    sparklab.config.write_text("not a setting\n")
    result = run(["unshare", "--net", PROGRAM, *words], False, "secret\n", env=sparklab.env,
                 cwd=sparklab.folder)
    return f"{sparklab.config}:1:" in judge(result, None).stderr


def test_the_help_leads_to_every_kind_of_command(helps):
    assert {"init", "sync", "why", "config set", "node enroll", "user add", "audit log"} <= set(helps)
    for name, text in helps.items():
        assert text.startswith(f"Usage: sparklab {name} ")


def test_the_details_fill_their_lines(helps):
    for name, text in helps.items():
        details = text.split("\n\n")[1].splitlines()[1:]
        for line, following in zip(details, details[1:]):
            assert len(line) <= 90 < len(f"{line} {following.split()[0]}"), name


def test_every_command_has_an_example_that_it_takes(helps, sparklab):
    wrong = []
    for name, text in helps.items():
        [example] = section(text, "Example")
        words = shlex.split(re.split(r" [|<>]", example)[0])[1:]
        if not example.startswith(f"sparklab {name}") or not reaches_the_settings(sparklab, words):
            wrong.append(example)
    assert not wrong, "\n".join(wrong)
    assert not reaches_the_settings(sparklab, ["user", "show", "ada", "--pool", "teaching"])


@pytest.mark.parametrize("page", ["README.md",
                                  *sorted(f"docs/{page.name}" for page in (CHECKOUT / "docs").glob("*.md"))])
def test_the_commands_in_the_manual_exist(helps, page):
    lines = re.findall(r"^    (?:sudo )?sparklab ([a-z].*)", (CHECKOUT / page).read_text(), re.MULTILINE)
    assert lines or page != "README.md"
    for line in lines:
        name = command_of(helps, line)
        for option in re.findall(r" (--[a-z0-9-]+)", re.split(r" (?:--|#|\|) ", line)[0]):
            assert re.search(rf"^  {option} ", helps[name], re.MULTILINE), line


@pytest.mark.parametrize("typed, meant", [
    ("usr list", "user"),
    ("node enrol spark1", "enroll"),
    ("user add ada --qouta 1G", "--quota"),
    ("user add ada --dryrun", "--dry-run"),
])
def test_a_slip_gets_a_suggestion(sparklab, typed, meant):
    assert f"did you mean '{meant}'?" in sparklab(*typed.split(), expect=2).stderr


def test_a_word_like_no_other_gets_a_pointer_to_the_help(sparklab):
    message = sparklab("user", "frobnicate", expect=2).stderr
    assert "`sparklab user --help`" in message and "did you mean" not in message


@pytest.mark.parametrize("words", [[], ["user"]])
def test_half_a_command_is_bad_usage_and_shows_the_help(sparklab, words):
    result = sparklab(*words, expect=2)
    assert result.stdout == "" and result.stderr == sparklab(*words, "--help").stdout


def test_help_and_version_need_no_lab(sparklab):
    assert sparklab("help", "user", "add").stdout == sparklab("user", "add", "-h").stdout
    assert re.fullmatch(r"sparklab \d+\.\d+\.\d+\n", sparklab("--version").stdout)
    assert list(sparklab.folder.iterdir()) == []
