"""``python -m crosstally``."""

import sys

from ._cli import as_process

if __name__ == "__main__":
    sys.exit(as_process())
