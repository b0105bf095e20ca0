"""A server that sparklab knows only through a template and two commands. Here it is Ganesha."""

import pytest

from support import CHECKOUT, local_person, results, wait_until
from support.first_steps import ROOT, add_node, add_server, enroll

TEMPLATE = CHECKOUT / "examples/ganesha.template"
RULES = "/etc/ganesha/site-rules.conf"
CHECK = 'grep -q Export_Id "$1" || ! grep -q EXPORT "$1" && ! test -e /run/refuse || { echo "no good: $1"; exit 1; }'
RELOAD = 'echo "$1" >>/run/reloads && kill -HUP "$(cat /run/ganesha/ganesha.pid)"'
CUSTOM = ["--backend", "custom", "--exports-file", RULES, "--reload-command", RELOAD]


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab(nodes=2)
    lab.server.write(RULES, "# the site's own\n")
    lab.server.append("/etc/ganesha/ganesha.conf", f'%include "{RULES}"\n')
    lab.sparklab("init")
    added = add_server(lab, lab.server, *CUSTOM, "--template", TEMPLATE, "--check-command", CHECK, expect=3)
    assert "did not write" in added.stdout and lab.server.read(RULES) == "# the site's own\n"
    lab.server.write(RULES, "")
    for node in lab.nodes:
        add_node(lab, node)
    enroll(lab, lab.nodes)
    return lab


@pytest.fixture(scope="module")
def ada(lab):
    return local_person(lab, "ada")


def test_homes_grants_and_squashing_work_through_the_template(lab, ada):
    shared, own = lab.nodes
    bob = local_person(lab, "bob")
    lab.server.write(f"{ROOT}/CS 4800/data", "week 1")
    lab.sparklab("export", "add", "cs", "--path", f"{ROOT}/CS 4800")
    lab.sparklab("export", "grant", "cs", "--user", bob)
    lab.sparklab("node", "assign", own, bob, "--strict")

    wait_until(lambda: lab.nfs(own, ada.uid).can_write(f"{bob.home}/notes"))
    assert lab.server.run(["stat", "-c", "%u", f"{bob.stored_home}/notes"]).lines == [str(bob.uid)]
    assert bob.nfs(own).read("/lab/share/cs/data") == "week 1"
    assert not bob.nfs(own).can_write("/lab/share/cs/more")
    assert ada.nfs(shared).can_write(f"{ada.home}/notes")
    assert not ada.nfs(shared).can_list(bob.home)

    reloads = lab.server.read("/run/reloads")
    assert set(results(lab.sparklab("apply", "--json")).values()) == {"unchanged"}
    assert lab.server.read("/run/reloads") == reloads and set(reloads.split()) == {RULES}


def test_rules_that_the_check_refuses_are_not_put_in_place(lab, ada):
    before = lab.server.read(RULES)
    lab.server.write("/run/refuse", "")
    lab.sparklab("export", "add", "late")
    assert "no good" in lab.sparklab("export", "grant", "late", "--user", ada, expect=3).stdout
    assert lab.server.read(RULES) == before
    lab.server.run("rm /run/refuse")
    lab.sparklab("apply")
    wait_until(lambda: ada.nfs(lab.nodes[0]).can_list("/lab/share/late"))


@pytest.mark.parametrize("old, new, complaint", [
    ("{{#rw}}RW{{/rw}}{{#ro}}RO{{/ro}}", "RW", "every rule needs {{#rw}} or {{#ro}}"),
    ("{{address}}", "*", "every rule needs {{address}}"),
    ("{{uid}}", "65534", "every rule needs {{uid}}"),
    ("root_squash}}", "more}}", "say in {{#root_squash}}"),
    ("{{path_quoted}}", "/srv", "every rule needs {{path}}"),
    ("{{path_quoted}}", "{{path}}", "CS 4800' needs quoting"),
    ("{{address}}", "{{adress}}", "line 16 of the template: {{adress}} is not known"),
    ("{{id}}", "{{address}}", "belongs inside {{#client}}"),
    ("{{/client}}", "", "{{/export}} does not close"),
    ("{{/export}}", "", "{{#export}} is not closed"),
    ("{{id}}", "{{id}", "closing braces"),
])
def test_a_bad_template_is_refused(lab, old, new, complaint):
    lab.sparklab("export", "add", "cs", "--path", f"{ROOT}/CS 4800", "--no-apply")
    bad = lab.file("bad.template", TEMPLATE.read_text().replace(old, new))
    assert complaint in lab.sparklab("server", "set", lab.server, "--template", bad, expect=2).stderr


def test_a_removed_server_keeps_a_file_without_exports(lab, ada):
    lab.sparklab("server", "remove", lab.server, "--force", "--strict")
    assert "Export_Id" not in lab.server.read(RULES)
