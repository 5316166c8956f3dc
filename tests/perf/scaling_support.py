"""Lets the tests import perf/scaling, and start it as a user does."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = ROOT / "build/native/bin"
RELEASED = ROOT / "tests/data/stored/scaling-1"
LAUNCHER = "--launcher=mpirun --oversubscribe -n {ranks}"
sys.path.insert(0, str(ROOT / "perf/scaling"))


class InFolder(unittest.TestCase):
    """Works in a folder whose name a shell would misread."""

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="a b$x'")))

    def start(self, *words, tool=ROOT / "perf/scaling"):
        """With -S, Python finds nothing but its standard library."""
        as_root = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
        command = [sys.executable, "-S", tool, *words]
        # Where mpirun cannot bind, OpenMP would pin every rank to the first core.
        environment = {**os.environ, **as_root, "OMP_PROC_BIND": "false"}
        return subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True
        )

    def scaling(self, *words, **settings):
        result = self.start(*words, **settings)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result

    def assert_refused(self, message, *words):
        result = self.start(*words)
        self.assertEqual(result.returncode, 2, result.stderr)
        self.assertIn(message, result.stderr)
