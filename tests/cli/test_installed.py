"""What `make install` puts in place: the library, the manual, the completions and the units."""

import os
import re
import shlex

import pytest
from support import CHECKOUT, PROGRAM, published, run
from support.helps import command_of, options_in, section
from support.program import judge

BUILD = PROGRAM.parent


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run(["make", "-C", BUILD, "install", f"DESTDIR={folder}"])
    return folder / "usr/local"


def root_of(prefix):
    return prefix.parents[1]


def page(prefix, name):
    """The page as plain text, on one line."""
    path = prefix / f"share/man/man{name[-1]}/{name}"
    text = run(["mandoc", "-Tutf8", "-Owidth=1000", path]).stdout
    return plain(re.sub(".\b", "", text))


def plain(text):
    return " ".join(text.replace("`", "'").replace("\N{MINUS SIGN}", "-").split())


def symbols_of(prefix):
    return run(["nm", "-D", "--defined-only", "--just-symbols", prefix / "lib/libspark.so.0"]).lines


def declared_functions():
    """Each function of spark.h, with the comment above it."""
    pattern = r"(?:^(/\*(?:(?!\*/).)*\*/)\n)?^(?!typedef)[a-z_ *]+[ *](spark_\w+)\("
    header = (CHECKOUT / "libspark/spark.h").read_text()
    return {name: comment for comment, name in re.findall(pattern, header, re.MULTILINE | re.DOTALL)}


def test_the_example_builds_against_the_library_and_onboards_a_user(prefix, small):
    env = {**os.environ, "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig"),
           "PKG_CONFIG_SYSROOT_DIR": str(root_of(prefix))}
    flags = shlex.split(run(["pkg-config", "--cflags", "--libs", "libspark"], env=env).stdout)
    sanitizers = re.search(r"^SANITIZER_CFLAGS =(.*)", (BUILD / "Makefile").read_text(), re.MULTILINE)[1]
    program = small.folder / "onboard"
    run(["cc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", *sanitizers.split(), "-o", program,
         prefix / "share/doc/sparklab/examples/onboard.c", *flags])
    run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", small.folder / "key"])

    def onboard(login, expect):
        env = {**small.env, "LD_LIBRARY_PATH": str(prefix / "lib")}
        return judge(run([program, login, small.folder / "key.pub"], False, env=env), expect)

    assert {"action": "user.add", "subject": "dee"}.items() <= onboard("dee", 0).json["changes"][0].items()
    user = small.json("user", "show", "dee")
    assert user["state"] == "active" and user["until"] and len(user["ssh_keys"]) == 1
    assert "bad login 'root'" in onboard("root", 2).stderr


def test_the_library_exports_the_header_and_nothing_else_under_a_version(prefix):
    symbols = symbols_of(prefix)
    exported = {symbol.split("@@LIBSPARK_")[0] for symbol in symbols if not symbol.startswith("LIBSPARK_")}
    assert exported == set(declared_functions()), "name each function of spark.h in libspark/libspark.sym"
    assert all("LIBSPARK_" in symbol for symbol in symbols)


def test_every_public_function_has_a_comment_and_is_in_the_manual(prefix):
    text = page(prefix, "libspark.3")
    assert [name for name, comment in declared_functions().items() if not comment] == []
    assert [name for name in declared_functions() if f"{name}(" not in text] == []


def test_the_pages_are_clean(prefix, tmp_path):
    pages = list(prefix.glob("share/man/man*/*"))
    for path in pages:
        (tmp_path / path.name).symlink_to(path)  # mandoc follows references within its own folder.
    result = run(["mandoc", "-Tlint", *(path.name for path in pages)], False, cwd=tmp_path)
    assert result.stdout + result.stderr == "" and result.ok and len(pages) > 20


def test_the_pages_say_all_that_the_help_says(prefix, helps):
    overview = page(prefix, "sparklab.8")
    pages = {noun: page(prefix, f"sparklab-{noun}.8") for noun in {name.split()[0] for name in helps}}
    for name, text in helps.items():
        noun = name.split()[0]
        description = text.split("\n\n")[1]
        assert f"sparklab-{noun}(8)" in overview and f"sparklab {name} [option ...]" in pages[noun]
        assert plain(description) in pages[noun]
        assert plain(section(text, "Example")[0]) in pages[noun]
        for option in section(text, "Options"):
            assert plain(option) in pages[noun] + overview, name


def test_every_setting_and_every_key_of_a_term_has_its_entry(prefix, shared):
    text = page(prefix, "sparklab.conf.5")
    for setting in shared.json("config", "list"):
        assert plain(f"{setting['key']} {setting['summary']}") in text
    source = (CHECKOUT / "libspark/import/term_file.c").read_text()
    keys = re.findall(r'\.patterns = "([a-z ]+)"', source)
    entries = re.findall(r"^\.It Ic (.*)", (prefix / "share/man/man5/sparklab-term.5").read_text(), re.MULTILINE)
    assert keys and [key for key in keys if not set(key.split()) & set(" ".join(entries).split())] == []


def test_the_program_completes_every_command_and_option(helps, sparklab):
    def offers(*words):
        result = sparklab("__complete", *words, env={"ASAN_OPTIONS": "detect_leaks=0"})
        return {line.split("\t")[0] for line in result.lines}

    nouns = {name.split()[0] for name in helps}
    assert offers("") == nouns
    for noun in nouns - set(helps):
        assert {f"{noun} {verb}" for verb in offers(noun, "")} == {name for name in helps
                                                                   if name.startswith(f"{noun} ")}
    for name, text in helps.items():
        assert offers(*name.split(), "-") == {*options_in(text), "--config", "--help", "--version"}
    assert offers("user", "show", "") == offers("nonsense", "") == set()


TYPED = {
    "use": "user",
    "user susp": "user suspend",
    "user add dee --ssh-k": "user add dee --ssh-key",
    "user suspend ada b": "user suspend ada bob",
    "user suspend --reason why c": "user suspend --reason why cy",
    "export grant im": "export grant imagenet",
    "export grant imagenet --group=cs": "export grant imagenet --group=cs101",
    "node quarantine @tea": "node quarantine @teaching",
    "config get ssh.ti": "config get ssh.timeout",
    "inventory --format sl": "inventory --format slurm",
    "node import sparklab.c": "node import sparklab.conf",
}

# Each shell reads keys from a terminal, and "sparklab" only notes the line that it ends up with.
SHELLS = {
    "bash": (["bash", "--norc", "-i"], """
. /usr/share/bash-completion/bash_completion; . {share}/bash-completion/completions/sparklab
"""),
    "zsh": (["zsh", "-f", "-i"], """
fpath=({share}/zsh/site-functions $fpath); autoload compinit; compinit -u -D
"""),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_the_tab_key_completes(prefix, shared, shell, tmp_path):
    argv, setup = SHELLS[shell]
    stand_in = tmp_path / "sparklab"
    stand_in.write_text(f'#!/bin/sh\n[ "$1" = __complete ] && exec {PROGRAM} "$@"\necho "$*" >>{tmp_path}/lines\n')
    stand_in.chmod(0o755)
    keys = setup.format(share=prefix / "share") + "".join(f"sparklab {typed}\t\n" for typed in TYPED) + "exit\n"
    env = {**shared.env, "PATH": f"{tmp_path}:{shared.env['PATH']}", "TERM": "xterm", "HISTFILE": "/dev/null"}
    run(["script", "-qec", shlex.join(argv), "/dev/null"], input=keys, env=env, cwd=shared.folder)
    assert (tmp_path / "lines").read_text().splitlines() == list(TYPED.values())


def test_the_units_are_sound_and_run_commands_that_exist(prefix, helps, tmp_path):
    for unit in prefix.glob("lib/systemd/system/*"):
        (tmp_path / unit.name).write_text(unit.read_text().replace("=/usr/local/", f"={prefix}/"))
    units = list(tmp_path.iterdir())
    result = run(["systemd-analyze", "verify", "--man=no", *units], False)
    assert "sparklab" not in result.stdout + result.stderr and result.ok

    commands = set()
    for timer in tmp_path.glob("*.timer"):
        for line in re.findall(r"^ExecStart=\S+ (.*)", timer.with_suffix(".service").read_text(), re.MULTILINE):
            name = command_of(helps, line)
            assert set(re.findall(r"--[a-z-]+", line)) <= set(options_in(helps[name]))
            commands.add(name)
    assert commands == {"sync", "audit collect", "metrics", "db backup"}


def test_no_symbol_has_gone_or_changed_its_version(prefix):
    published.check("symbols", [symbol.replace("@@", "@") for symbol in symbols_of(prefix)])


def test_no_command_or_option_has_gone(helps):
    """An option is listed with "=" if it takes a value."""
    options = {f"{name} {option.split()[0]}{'=' * bool(re.match(r'[a-z0-9-]+ [^ ]', option))}"
               for name, text in helps.items() for option in section(text, "Options")}
    published.check("commands", {*helps, *options})


def test_no_setting_has_gone(shared):
    published.check("settings", [setting["key"] for setting in shared.json("config", "list")])


def test_no_reason_code_has_gone_or_changed_its_status():
    reasons = re.findall(r'^REASON\(\w+, "([a-z-]+)", (\w+),', (CHECKOUT / "libspark/base/reasons.inc").read_text(),
                         re.MULTILINE)
    published.check("reasons", [" ".join(reason) for reason in reasons])
