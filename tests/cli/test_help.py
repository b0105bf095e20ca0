"""The help is the reference for options, so it must agree with the program."""

import re
import shlex

import pytest

NO_LAB = "there is no lab here"


def section(text, heading):
    return re.search(rf"^{heading}\n((?:  .*\n)+)", text, re.MULTILINE)[1].splitlines()


def names(text):
    return [line.split()[0] for line in section(text, "Commands")]


@pytest.fixture(scope="module")
def pages(shared):
    """The help of every command, by its words."""
    found = {}
    for noun in names(shared("--help").stdout):
        text = shared(noun, "--help").stdout
        if "\nCommands\n" in text:
            found |= {(noun, verb): shared(noun, verb, "--help").stdout for verb in names(text)}
        else:
            found[noun,] = text
    assert {("init",), ("user", "add"), ("audit", "log")} <= found.keys()
    return found


def example(page):
    (line,) = section(page, "Example")
    return shlex.split(line)


def run_without_a_lab(sparklab, args):
    """The library checks its options before it looks for the lab, and then touches nothing."""
    __tracebackhide__ = True
    assert NO_LAB in sparklab(*args, expect=1, input="a password\n").stderr


def test_every_command_has_an_example_of_itself(pages):
    for words, page in pages.items():
        assert example(page)[: len(words) + 1] == ["sparklab", *words]


def test_every_example_parses(sparklab, pages):
    for words, page in pages.items():
        if words != ("init",):
            run_without_a_lab(sparklab, example(page)[1:])
    sparklab(*example(pages["init",])[1:], "--state-dir", "state")


def test_the_library_knows_every_option_in_the_help(sparklab, pages):
    for words, page in pages.items():
        options = [re.match(r"  (--\S+)( \S)?", line) for line in section(page, "Options")]
        given = [f"{option[1]}=1" if option[2] else option[1] for option in options]
        rest = example(page)[len(words) + 1 :]
        operands = rest[: next((i for i, w in enumerate(rest) if re.match(r"--\w", w)), len(rest))]
        if words != ("init",):
            run_without_a_lab(sparklab, [*words, *(o for o in given if o != "--csv"), *operands])


def test_the_first_lab_in_the_help_parses(sparklab):
    init, *others = (shlex.split(line) for line in section(sparklab("--help").stdout, "A first lab"))
    assert init == ["sparklab", "init"] and len(others) == 4
    for command in others:
        run_without_a_lab(sparklab, command[1:])


@pytest.mark.parametrize("typed, meant", [
    ("usr list", "user"),
    ("stauts", "status"),
    ("user lsit", "list"),
    ("user delete ada", "remove"),
    ("node enrol spark1", "enroll"),
    ("user add ada --qouta 1G", "--quota"),
    ("user add ada --dryrun", "--dry-run"),
])
def test_did_you_mean(sparklab, typed, meant):
    assert f"did you mean '{meant}'?" in sparklab(*typed.split(), expect=2).stderr


def test_a_word_like_no_command_points_to_the_help(sparklab):
    message = sparklab("user", "frobnicate", expect=2).stderr
    assert "did you mean" not in message
    assert "sparklab user --help" in message


@pytest.mark.parametrize("args", [[], ["user"]])
def test_an_unfinished_command_shows_the_help_as_an_error(sparklab, args):
    result = sparklab(*args, expect=2)
    assert result.stdout == ""
    assert result.stderr == sparklab(*args, "--help").stdout


def test_too_few_arguments_show_the_usage(sparklab):
    assert "node assign HOSTS LOGIN..." in sparklab("node", "assign", "spark1", expect=2).stderr


def test_version(sparklab):
    assert re.fullmatch(r"sparklab \d+\.\d+\.\d+\n", sparklab("--version").stdout)
