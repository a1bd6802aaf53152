"""Settings of a table of counts."""

from pydantic import Field

from censusgrid.config.fields import Files, OneOrMore, Section, Where, Yearly


class Counts(Section):
    """A table with one count per unit and year."""

    path: Yearly[Files] | None = None
    """The table. Without it, `value` is a column of the boundaries."""
    id: Yearly[OneOrMore[str]] | None = None
    """The column of unit ids, or several that are joined. Default: the level's `id`."""
    value: Yearly[str]
    """The column of counts. In a wide table, one per year."""
    year: str | None = None
    """The column of years or dates, in a long table."""
    where: Where = Field(default_factory=dict)
    """Keep only rows whose columns hold one of these values."""
