"""The years of a long table, for a config that lists none."""

from pathlib import Path

from censusgrid.census.table_files import read_table
from censusgrid.census.table_header import cell_text
from censusgrid.census.table_rows import year_of
from censusgrid.config.counts import Counts
from censusgrid.config.fields import undated
from censusgrid.errors import InputError


def years_in(spec: Counts) -> set[int]:
    if spec.path is None or spec.url or spec.dates():
        raise InputError("Set `years` to the years of the counts.")
    names, years = [str(undated(spec.year)), undated(spec.value)], set()
    for path in undated(spec.path):
        cells = read_table(Path(path), names, spec).cells
        # A footnote that mentions a year has no count beside it.
        dates = cells[names[0]][cells[names[1]].map(cell_text) != ""]
        years |= {year_of(cell_text(date)) for date in dates.unique()}
    return {year for year in years if year}
