"""The last lines of a run."""

import sys
from pathlib import Path

from censusgrid.workflow import paths


def show_summary() -> None:
    """From within the run's folder."""
    written, report = Path(paths.SUMMARY), Path(paths.REPORT)
    summary = written.read_text(encoding="utf-8")
    # After the target `tables`, a report may be left from an earlier run.
    if report.exists() and report.stat().st_mtime_ns >= written.stat().st_mtime_ns:
        summary += f"Open {paths.REPORT} for the maps.\n"
    print(f"\nIn {Path.cwd()}:\n{summary}", end="", file=sys.stderr, flush=True)
