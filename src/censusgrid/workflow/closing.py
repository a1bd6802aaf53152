"""The last lines of a run."""

import sys
from pathlib import Path

from censusgrid.workflow import paths


def show_summary() -> None:
    """From within the run's folder."""
    summary = Path(paths.SUMMARY).read_text(encoding="utf-8")
    print(f"\nIn {Path.cwd()}:\n{summary}", end="", file=sys.stderr, flush=True)
