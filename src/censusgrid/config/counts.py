"""Settings of a table of counts."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StringConstraints

from censusgrid.config.downloads import Downloadable
from censusgrid.config.fields import Encoding, Files, OneOrMore, Where, Yearly


def _capturing_pattern(pattern: str) -> str:
    try:
        groups = re.compile(pattern).groups
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    if not groups:
        raise ValueError("put brackets round the part that is the id, as in 'US(.+)'")
    return pattern


IdPattern = Annotated[str, AfterValidator(_capturing_pattern)]
Delimiter = Annotated[str, StringConstraints(pattern=r'^[^"\r\n]$')]
DecimalMark = Literal[".", ","]
RepeatRule = Literal["error", "sum", "sum_all", "once"]
Width = Annotated[int, Field(ge=0, le=30)]


class Counts(Downloadable):
    """A table with one count per unit and year."""

    path: Yearly[Files] | None = None
    """The table, or several that are stacked. Without it, `value` is a column of the boundaries."""
    id: Yearly[OneOrMore[str]] | None = None
    """The column of unit ids, or several that are joined. Default: the level's `id`."""
    value: Yearly[str]
    """The column of counts. In a wide table, one per year. `column E` names one by its letter."""
    year: Yearly[str | None] = None
    """The column of years or dates, in a long table."""
    where: Where = Field(default_factory=dict)
    """Keep only rows whose columns hold one of these values."""

    sheet: Yearly[str | None] = None
    """The sheet of a workbook. Default: the only one that has the columns."""
    encoding: Yearly[Encoding] = "utf-8"
    """The encoding of a text file."""
    delimiter: Yearly[Delimiter | None] = None
    """What parts the cells of a text file. Default: the header's comma, semicolon, tab or bar."""
    decimal: Yearly[DecimalMark | None] = None
    """The decimal mark. Needed where no count shows whether `1.234` is more than a thousand."""
    unknown_values: OneOrMore[str] | None = None
    """Cells that mean "unknown", such as -999, besides blanks, dots and n/a."""
    dash: Literal["unknown", "zero"] = "unknown"
    """What a dash in place of a count means. Many offices write one where nobody lives."""

    id_widths: Yearly[OneOrMore[Width] | None] = None
    """How many digits each `id` column has once its leading zeros are put back."""
    id_pattern: Yearly[IdPattern | None] = None
    """A regular expression whose bracketed groups are the id, as in `US(.+)`."""
    merge_into: dict[str, str] = Field(default_factory=dict)
    """Ids of rows, each with the unit that takes its count: zones with no polygon, old names."""
    skip_ids: OneOrMore[str] | None = None
    """Ids of rows to leave out, such as subtotals or people with no fixed address."""

    extra_rows: Literal["error", "skip"] = "error"
    """Rows without a polygon. `skip` suits a table that covers more than the study."""
    absent_rows: Literal["error", "unknown", "zero"] = "error"
    """Polygons without a row. `unknown` suits a table that lists only the known units."""
    repeated_rows: RepeatRule | None = None
    """Several rows for one unit. `sum` adds them, but not a total to its parts.

    `sum_all` adds every row, and `once` takes the count that they all state.
    Default: `error` in a file, `once` in a column of the boundaries.
    """


def census_years(counts: Counts) -> set[int]:
    return {year for key in (counts.path, counts.value) if isinstance(key, dict) for year in key}


def covers(counts: Counts, year: int) -> bool:
    return all(year in key for key in (counts.path, counts.value) if isinstance(key, dict))
