"""Checks the README, the changelog and docs/ against the tree.

A code block names its source after its language, as in "```cpp apps/examples/core.cpp", and must
then be consecutive whole lines of that file, less their common indentation. In the tutorials and
the guide to extending, every block must name one. Relative links must lead to a file, and to a
heading if they name one.
"""

from __future__ import annotations

import re
import sys
import textwrap
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from urllib.parse import unquote

ONLY_EXCERPTS = ("docs/tutorials/", "docs/extending.md")
BLOCK = re.compile(
    r"^ *(?P<fence>`{3,}|~{3,})(?P<info>[^\n]*)\n(?P<code>.*?)^ *(?P=fence) *$", re.M | re.S
)
CODE_SPAN = re.compile(r"`[^`\n]*`")
LINK = re.compile(r"""\]\(([^)\s]+)[^)]*\)|(?:src|href)="([^"]+)"|^\[[^\]]+\]: +(\S+)""", re.M)
HEADING = re.compile(r"^#+ +(.*)", re.M)

Fault = tuple[int, str]


def line_of(match: re.Match[str]) -> int:
    return match.string.count("\n", 0, match.start()) + 1


def prose_of(text: str) -> str:
    """Without code blocks, but with the same line numbers."""
    return BLOCK.sub(lambda block: "\n" * block[0].count("\n"), text)


def is_excerpt(code: str, source: str) -> bool:
    wanted = textwrap.dedent(code).splitlines()
    lines = source.splitlines(keepends=True)
    return bool(wanted) and any(
        textwrap.dedent("".join(lines[first : first + len(wanted)])).splitlines() == wanted
        for first, line in enumerate(lines)
        if line.strip() == wanted[0].strip()
    )


def block_faults(root: Path, page: Path) -> Iterator[Fault]:
    for block in BLOCK.finditer(page.read_text("utf-8")):
        words = block["info"].split()
        if len(words) < 2:
            if page.relative_to(root).as_posix().startswith(ONLY_EXCERPTS):
                yield line_of(block), "the code block names no file; expected ```LANGUAGE PATH"
        elif not (root / words[1]).is_file():
            yield line_of(block), f"the code block names {words[1]}, which is no file"
        elif not is_excerpt(block["code"], (root / words[1]).read_text("utf-8")):
            yield line_of(block), f"the code block is not an excerpt of {words[1]}"


def anchors_of(page: Path) -> set[str]:
    """As GitHub derives them from the headings."""
    anchors: set[str] = set()
    for heading in HEADING.findall(prose_of(page.read_text("utf-8"))):
        words = re.sub(r"\]\([^)]*\)", "", heading).strip().lower()
        anchor = first = re.sub(r"[^\w\- ]", "", words).replace(" ", "-")
        repeats = 0
        while anchor in anchors:
            repeats += 1
            anchor = f"{first}-{repeats}"
        anchors.add(anchor)
    return anchors


def link_faults(page: Path) -> Iterator[Fault]:
    for link in LINK.finditer(CODE_SPAN.sub("", prose_of(page.read_text("utf-8")))):
        address = link[1] or link[2] or link[3]
        if re.match(r"[a-z]+:", address):
            continue
        path, _, anchor = unquote(address).partition("#")
        target = page.parent / path if path else page
        if not target.exists():
            yield line_of(link), f"the link {address} leads to no file"
        elif anchor and target.suffix == ".md" and anchor not in anchors_of(target):
            yield line_of(link), f"the link {address} leads to no heading"


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parent.parent
    pages = [*sorted(root.glob("*.md")), *sorted((root / "docs").rglob("*.md"))]
    # An installed manual lacks the sources that it quotes.
    checks: list[Callable[[Path], Iterator[Fault]]] = (
        [link_faults] if "--links" in sys.argv[2:] else [link_faults, partial(block_faults, root)]
    )
    faults = [
        f"{page.relative_to(root)}:{line}: {message}"
        for page in pages
        for line, message in sorted(fault for check in checks for fault in check(page))
    ]
    print(*faults, f"docs: {len(faults)} faults in {len(pages)} pages", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
