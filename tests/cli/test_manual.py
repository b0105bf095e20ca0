"""The text of the guides and of the manual pages."""

import re

import pytest
from support import CHECKOUT

GUIDES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
PAGES = sorted(CHECKOUT.glob("man/**/*.mdoc"))

# docs/glossary.md has the words to use instead.
PRIVATE_WORDS = re.compile(
    r"\b(?:verdict|errand|census|glance|inquir(?:y|ies)|seal|doubt|witness|depot|clerk|audience|brake|stake|foretell)"
    r"(?:e?[sd]|ing)?\b", re.IGNORECASE)


def name_of(path):
    return str(path.relative_to(CHECKOUT))


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(path):
    """Each relative link, as a file and an anchor, which may be empty."""
    found = re.findall(r"\]\(([^):#]*)#?([^):]*)\)", path.read_text())
    return [((path.parent / file).resolve() if file else path, anchor) for file, anchor in found]


@pytest.mark.parametrize("path", [*GUIDES, CHECKOUT / "CHANGELOG.md", CHECKOUT / "tests/vm/README.md"], ids=name_of)
def test_the_links_lead_somewhere(path):
    assert [f"{file}#{anchor}" for file, anchor in links(path)
            if not file.exists() or anchor and anchor not in anchors(file)] == []


def test_the_readme_leads_to_every_guide():
    readme, *others = GUIDES
    assert {path.resolve() for path in others} <= {file for file, _ in links(readme)}


def test_the_pages_name_only_guides_that_exist():
    named = {name for path in PAGES for name in re.findall(r"[\w-]+\.md\b", path.read_text())}
    assert named and named <= {path.name for path in GUIDES}


def test_no_text_has_a_private_word():
    assert [f"{name_of(path)}: {word}" for path in GUIDES + PAGES
            for word in PRIVATE_WORDS.findall(path.read_text())] == []
