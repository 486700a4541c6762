"""The manual's links, commands and list of folders agree with what there is."""

import functools
import re

from harness import ROOT, payoff

README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]


def links(page):
    prose = re.sub(r"`[^`\n]*`|^    .*", "", page.read_text(), flags=re.MULTILINE)
    return [target for target in re.findall(r"\]\(([^)\s]+)\)", prose) if "://" not in target]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@functools.cache
def options_of(command):
    """None for what is no command."""
    done = payoff("help", command, status=None)
    return None if done.returncode else set(re.findall(r"(?<![\w-])--?\w[\w-]*", done.stdout))


def test_every_link_resolves():
    found = [(page, link) for page in PAGES for link in links(page)]
    assert len(found) > 50
    assert [f"{page.name}: {link}" for page, link in found if not resolves(page, link)] == []


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in PAGES if page != README} <= set(links(README))


def test_every_option_that_the_manual_types_is_real():
    typed = [(page.name, command, option) for page in PAGES
             for command, rest in re.findall(r"\bpayoff ([a-z]+) ([^`|&;#\n]*)", page.read_text())
             for option in re.findall(r"(?<!\S)--?[a-zA-Z][\w-]*", re.sub("'.*?'", "", rest))
             if options_of(command) is not None]
    assert len(typed) > 50
    assert [use for use in typed if use[2] not in options_of(use[1]) | {"--help"}] == []


def test_the_design_has_each_folder_once():
    listed = re.findall(r"^\| `([\w./]+)/` \|", (ROOT / "docs/design.md").read_text(), re.MULTILINE)
    folders = [*ROOT.glob("src/*/"), *ROOT.glob("src/*/*/"), *ROOT.glob("runtime/*/")]
    assert len(listed) == len(set(listed))
    assert [name for name in listed if not (ROOT / name).is_dir()] == []
    assert {str(folder.relative_to(ROOT)) for folder in folders if folder.is_dir()} <= set(listed)
