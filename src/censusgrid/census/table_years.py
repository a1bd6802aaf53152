"""The years of a long table, for a config that does not list its censuses."""

from pathlib import Path

from censusgrid.census.table_files import cell_text, read_table
from censusgrid.census.table_rows import keep_wanted, year_of
from censusgrid.config.counts import Counts
from censusgrid.config.fields import undated
from censusgrid.errors import InputError


def years_in(spec: Counts) -> set[int]:
    """Those with a count in the rows that `where` keeps."""
    if spec.path is None or spec.url or spec.dates():
        raise InputError("Set `years` to the years of the counts.")
    year, value = str(undated(spec.year)), undated(spec.value)
    names = list(dict.fromkeys([year, value, *spec.where]))
    tables = [read_table(Path(path), names, spec) for path in undated(spec.path)]
    kept = [table.cells for table in tables]
    for name in spec.where:
        kept = keep_wanted(tables, kept, spec.where, name, [])
    unknown = set(spec.unknown_values or [])

    def is_count(cell: object) -> bool:
        return (text := cell_text(cell)) not in unknown and any(map(str.isdecimal, text))

    # A footnote that mentions a year has no count beside it.
    dates = {date for cells in kept for date in cells[year][cells[value].map(is_count)].unique()}
    return {found for date in dates if (found := year_of(cell_text(date)))}
