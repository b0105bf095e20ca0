"""A site's templates count, and a script of its own that no longer does is named."""

from support import CHECKOUT, set_up


def test_a_copy_of_a_script_is_not_run_and_is_named(make_lab):
    lab = set_up(make_lab(nodes=1))
    site = lab.work / "site [1]"
    profile = (CHECKOUT / "templates/config/profile.sh").read_text() + "# the site's own\n"
    for name, text in {"config/profile.sh": profile, "node/evict.sh": "exit 1", "executor/file.pl": "die"}.items():
        (site / name).parent.mkdir(parents=True)
        (site / name).write_text(text)
    lab.sparklab("config", "set", "lab.templates", site, "--no-apply")

    assert "are not run, so delete them: executor/file.pl, node/evict.sh\n" in lab.sparklab("apply").stderr
    assert lab.nodes[0].read("/etc/profile.d/sparklab.sh") == profile
