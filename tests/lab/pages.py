"""What the manuals and the README show, so that a test runs the page's own text.

A script gets one example with `python3 pages.py PAGE START`.
"""
import re
import sys
from pathlib import Path

SOURCE = Path(__file__).parents[2]
PAGES = {page.name: page for page in (SOURCE / "README.md", *SOURCE.glob("man/*.[1-9]"))}
ESCAPES = {"e": "\\", "&": "", "-": "-", "(aq": "'", "(dq": '"', "(ti": "~"}


def displays(page):
    """Each .Bd -literal block and .Dl line, or each code block of the README."""
    text = PAGES[page].read_text()
    if page.endswith(".md"):
        blocks = re.findall(r"(?m)^```.*\n((?:.*\n)*?)```|(?<=\n\n)((?:    .*\n)+)", text)
        return [fenced or re.sub(r"(?m)^    ", "", indented) for fenced, indented in blocks]
    blocks = re.findall(r"(?m)^\.Bd -(?:literal|unfilled).*\n((?:.*\n)*?)\.Ed|^\.Dl (.*\n)", text)
    return [re.sub(r"\\(\(..|.)", lambda found: ESCAPES[found[1]], block or line) for block, line in blocks]


def quotations(page, macros="Ql|Ic"):
    """What a manual quotes within its sentences."""
    return re.findall(rf"(?m)^\.(?:{macros}) (.*?)(?: [.,:])?$", PAGES[page].read_text())


def from_the_page(page, start):
    """The one display or quotation that starts so. test_manual_examples.py looks for these calls."""
    found = {text for text in displays(page) + quotations(page) if text.startswith(start)}
    assert len(found) == 1, f"{page} has {len(found)} examples that start with {start!r}"
    return found.pop().replace("\\\n", "").strip()


if __name__ == "__main__":
    print(from_the_page(*sys.argv[1:]))
