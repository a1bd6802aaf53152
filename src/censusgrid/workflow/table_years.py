"""Remember the years of a long table, since reading it would slow every start of the workflow."""

import json
from pathlib import Path

from censusgrid.config.counts import Counts
from censusgrid.config.downloads import digest
from censusgrid.config.timeline import read_years
from censusgrid.core.files import replacing
from censusgrid.workflow import paths
from censusgrid.workflow.fingerprint import code_digest, file_stamps
from censusgrid.workflow.lean import reveal_pandas


def remembered_years(table: Counts) -> set[int]:
    """From within the run's folder."""
    if not all(Path(file).exists() for file in table.files()):
        return _read(table)
    key = digest(table.model_dump_json(), file_stamps(table.files()), code_digest("counts"))
    memory = Path(paths.fill(paths.TABLE_YEARS, key=key))
    if not memory.exists():
        with replacing(memory) as draft:
            draft.write_text(json.dumps(sorted(_read(table))), encoding="utf-8")
    return set(json.loads(memory.read_bytes()))


def _read(table: Counts) -> set[int]:
    reveal_pandas()
    return read_years(table)
