"""Plans, runs and reports scaling studies. docs/scaling.md explains the modes and the records."""

from __future__ import annotations

import sys

# The archive starts whichever python3 comes first, and on a cluster that is often an old one.
if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit(f"plait-scaling: needs Python 3.11 or later, but this is {sys.version.split()[0]}")

from command_line import main

sys.exit(main())
