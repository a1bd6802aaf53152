"""Keep pandas out of Snakemake's own process, where it would be a seventh of the start-up.

Snakemake imports it, if it can, only to see whether a param is a table. None is.
"""

import sys


def hide_pandas() -> None:
    sys.modules.setdefault("pandas", None)  # type: ignore[arg-type]


def reveal_pandas() -> None:
    if sys.modules.get("pandas") is None:
        sys.modules.pop("pandas", None)
