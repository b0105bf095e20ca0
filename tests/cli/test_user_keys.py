"""People's SSH keys, as they send them."""

import csv
import textwrap
from types import SimpleNamespace

import pytest
from support import run


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")

    def make(name, *options):
        path = folder / name
        run(["ssh-keygen", "-q", "-N", "", "-C", f"ada@{name}", "-f", path, *options])
        line = path.with_suffix(".pub").read_text().strip()
        return SimpleNamespace(path=path, line=line, bare=line.rsplit(" ", 1)[0],
                               fingerprint=run(["ssh-keygen", "-lf", path]).stdout.split()[1],
                               block=run(["ssh-keygen", "-ef", path]).stdout)

    return make("desk", "-t", "ed25519"), make("laptop", "-t", "rsa", "-b", "2048"), make("pad", "-t", "ecdsa")


def keys_of(records, login="ada"):
    return sorted(records.json("user", "show", login)["ssh_keys"])


def test_keys_are_taken_in_the_forms_that_people_send(module_small, keys):
    a, b, c = keys
    body = "\n".join(textwrap.wrap(b.bare.split()[1], 64))
    putty = f'---- BEGIN SSH2 PUBLIC KEY ----\nComment: "rsa-\\\nkey"\n{body}\n---- END SSH2 PUBLIC KEY ----\n'
    limited = f'restrict,from="10.0.0.0/8,::1",command="echo \\"a b\\"" {a.line}'
    for text, expected in [
        (putty.replace("\n", "\r\n") + a.line, [f"{b.bare} rsa-key", a.line]),
        (putty.replace("\\\n", "").replace("\n", " "), [f"{b.bare} rsa-key"]),
        (a.line + b.line + c.line, [a.line, b.line, c.line]),
        (a.bare + b.bare + c.bare, [a.bare, b.bare, c.bare]),
        (f"{a.bare}; {b.line}, {c.line}", [a.bare, b.line, c.line]),
        (f"ssh-rsa\n{body} ada@laptop\n{a.line}", [b.line, a.line]),
        (f"# {b.line}\n\n{limited}\n", [limited]),
    ]:
        module_small("user", "set", "ada", "--ssh-key", "-", input=text)
        assert keys_of(module_small) == sorted(expected)


def test_what_is_no_usable_key_is_refused_with_its_cause(module_small, keys):
    a, b, c = keys
    run(["ssh-keygen", "-q", "-s", a.path, "-I", "ada", c.path])
    before = module_small.snapshot()
    for text, cause in [
        (f"{a.line}\n{b.line[:200]}\n{c.line}", ":2: this is not a whole"),
        (a.line + a.path.read_text(), "private key"),
        (b.block[:200], "lacks its end"),
        (f"cert-authority {a.line}", "'cert-authority' stands before the key"),
        (f"from=10.0.0.1 {a.line}", "needs double quotes"),
        (f'{a.line}from="10.0.0.1" {b.line}', "run together"),
        (f"{a.line}# {b.line}", "run together"),
        (c.path.with_name("pad-cert.pub").read_text(), "certificate"),
        (run(["ssh-keygen", "-em", "PKCS8", "-f", b.path]).stdout, "ssh-keygen -i -m PKCS8"),
        (a.fingerprint, "fingerprint"),
    ]:
        assert cause in module_small("user", "add-key", "ada", "-", input=text, expect=2).stderr
    assert module_small.snapshot() == before


def test_one_key_comes_and_goes_alone(small, keys):
    a, b, c = keys
    for key in a, b:
        assert key.fingerprint in small("user", "add-key", "ada", "-", input=key.line).stderr
    small("user", "add-key", "ada", "-", input=f"no-pty {a.bare}")
    assert keys_of(small) == [f"no-pty {a.bare}", b.line]
    assert b.fingerprint in small("user", "remove-key", "ada", c.fingerprint, expect=2).stderr
    small("user", "remove-key", "ada", "SHA256:", expect=2)
    small("user", "remove-key", "bob", a.fingerprint, expect=2)
    small("user", "remove-key", "ada", a.fingerprint[:15])
    assert keys_of(small) == [b.line]

    small.sql("UPDATE ssh_keys SET source = 'directory'")
    assert "remove it there" in small("user", "remove-key", "ada", b.fingerprint, expect=2).stderr
    small("user", "add-key", "ada", "-", input=b.line)
    assert "still lets ada in" in small("user", "remove-key", "ada", b.fingerprint, expect=3).stderr


def test_a_rosters_keys_are_added_and_a_removed_one_stays_out(small, keys):
    a, b, c = keys
    roster = small.folder / "form.csv"
    with roster.open("w", newline="") as file:
        csv.writer(file).writerows([["Username", "Paste what you were asked for"], ["ada", a.line], ["dee", b.block],
                                    ["eve", c.path.read_text()], ["fay", ""], ["dee", c.line]])
    small("user", "add-key", "ada", "-", input=c.line)
    assert "ada can log in already" in small("group", "import", "cs101", roster, "--dry-run", expect=3).stderr
    small("user", "add-key", "ada", "-", input=a.line)
    said = small("group", "import", "cs101", roster, expect=3).stderr
    assert "a key of eve is left out: this is a private key" in said
    assert c.path.read_text().splitlines()[1] not in said
    assert {"dee", "eve", "fay"} <= set(small.members("cs101"))
    assert keys_of(small) == sorted([a.line, c.line]) and keys_of(small, "eve") == []
    assert [key.split()[1] for key in keys_of(small, "dee")] == [c.bare.split()[1], b.bare.split()[1]]

    assert "needs a header" in small("group", "import", "cs101", "-", input=f"ada,{a.line}", expect=2).stderr
    small("group", "import", "cs101", "-", "--append", input=f'Login,Key\nfay,"restrict\n{a.line}"', expect=3)
    assert keys_of(small, "fay") == []

    small("user", "remove-key", "ada", a.fingerprint)
    assert "was taken from ada" in small("group", "import", "cs101", roster, expect=3).stderr
    assert keys_of(small) == [c.line]

    small("user", "set", "ada", "--login", "adele")
    assert "was taken from adele" in small("group", "import", "cs101", "-", "--append",
                                           input=f"Login,Key\nadele,{a.bare} another comment").stderr
    assert keys_of(small, "adele") == [c.line]


def test_a_key_in_another_column_is_nobodys(small, keys):
    a, b, _ = (key.line for key in keys)
    for roster in (f"Login,Remarks\ndee,{a}\neve,late\nfay,remote", f"Login,Yours,Your partner's\ndee,{a},{b}",
                   f"Login,SSH key,Supervisor\ndee,,{b}"):
        assert "are ignored" in small("group", "import", "cs101", "-", "--append", input=roster).stderr
        assert keys_of(small, "dee") == []


def test_a_roster_gives_no_key_to_an_account_with_root(small, keys):
    small("node", "import", "-", input="name,ssh_user\nspark9,ada")
    small.sql("INSERT INTO host_accounts (host_id, login, uid, privileged) SELECT id, 'bob', 1000, 1 FROM hosts")
    roster = "Login,Key\n" + "".join(f"{login},{keys[0].line}\n" for login in ("ada", "bob", "dee"))
    assert "ada can become root" in small("group", "import", "cs101", "-", input=roster, expect=3).stderr
    assert [keys_of(small, login) for login in ("ada", "bob", "dee")] == [[], [], [keys[0].line]]
