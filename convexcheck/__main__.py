"""`python -m convexcheck` is the `convexcheck` command."""

import sys

from convexcheck.cli import main

sys.exit(main())
