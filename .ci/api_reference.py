"""Usage: api_reference.py HTML_FOLDER

Checks that the API reference has the comments of the public headers, and no private namespace.
"""

from __future__ import annotations

import html
import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PARTS = ("*", "core/*", "ml/*")
PRIVATE_NAMESPACE = re.compile(r"^namespace (\S*detail) \{$.*?^\}  // namespace \1?$", re.M | re.S)
PRIVATE_MEMBERS = re.compile(r"^( *) private:$.*?^\1(\};| public:| protected:)", re.M | re.S)


def letters_of(text: str) -> str:
    """What is left whichever way Doxygen sets the text."""
    return re.sub(r"[^a-z0-9]", "", text.lower())


def main() -> int:
    pages = [page for page in Path(sys.argv[1]).glob("*.html") if "_source" not in page.name]
    faults = [f"{page.name} is private" for page in pages if "detail" in page.name]
    markup = "".join(page.read_text("utf-8") for page in pages if "-members" not in page.name)
    shown = letters_of(html.unescape(re.sub(r"<[^>]*>", "", markup)))
    comments = 0
    for header in sorted(h for part in PARTS for h in ROOT.glob(f"{part}/include/**/*.hpp")):
        path = header.relative_to(ROOT)
        if "detail" in path.parts:
            continue
        public = PRIVATE_MEMBERS.sub("", PRIVATE_NAMESPACE.sub("", header.read_text("utf-8")))
        for comment in re.findall(r"///<? (.*)", public):
            comments += 1
            if letters_of(comment) not in shown:
                faults.append(f"{path}: the reference lacks '{comment}'")
    print(*faults, f"API reference: {len(faults)} faults in {comments} lines of comment", sep="\n")
    return 1 if faults or not comments else 0


if __name__ == "__main__":
    sys.exit(main())
