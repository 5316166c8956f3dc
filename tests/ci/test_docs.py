"""The check of the manual must find each kind of fault, and nothing else."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

CHECK = Path(__file__).resolve().parents[2] / ".ci/docs.py"


def check(page):
    """What the check says of a tutorial with this text, or nothing if it passes."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "docs/tutorials").mkdir(parents=True)
        (root / "README.md").write_text("# The `first` step\n```sh\n# Remark\n```\n## A\n## A\n")
        (root / "a.py").write_text("def f(x):\n    if x:\n        x += 1\n\n    return x\n")
        (root / "docs/tutorials/page.md").write_text(page)
        done = subprocess.run([sys.executable, CHECK, root], capture_output=True, text=True)
    return done.stdout + done.stderr if done.returncode else ""


class Docs(unittest.TestCase):
    def test_an_excerpt_may_lose_its_indentation(self):
        self.assertEqual(check("```python a.py\nif x:\n    x += 1\n\nreturn x\n```\n"), "")

    def test_any_other_change_is_a_fault(self):
        for code in ("x += 2\n", "x +=\n", "if x:\nx += 1\n", "if x:\nreturn x\n", ""):
            with self.subTest(code):
                said = check(f"Text\n```python a.py\n{code}```\n")
                self.assertIn("page.md:2: the code block is not an excerpt of a.py", said)

    def test_a_block_must_name_a_file(self):
        self.assertIn("names no file", check("```python\nreturn x\n```\n"))
        self.assertIn("b.py, which is no file", check("```python b.py\nreturn x\n```\n"))

    def test_sound_links_pass(self):
        links = "[a](../../README.md#the-first-step) [b](../../README.md#a-1) [c](#top)"
        self.assertEqual(check(f"# Top\n{links} [d](https://example.org) `v[i](x)`\n"), "")

    def test_broken_links_are_faults(self):
        for link in ("[a](gone.md)", "![a](gone.png)", '<img src="gone.png">', "[a]: gone.md"):
            with self.subTest(link):
                self.assertIn("leads to no file", check(link))
        self.assertIn("leads to no heading", check("[a](../../README.md#remark)"))
