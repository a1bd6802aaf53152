"""Settings of the exports."""

from pydantic import NonNegativeInt

from censusgrid.config.fields import Section


class Exports(Section):
    """Whole-person grids of the published method, and tables of their inhabited cells."""

    always: bool = False
    """Make them in every run, and bundle them. Otherwise the target `exports` makes them."""
    tables: bool = True
    """Whether there are tables beside the grids."""
    csv_max_cells: NonNegativeInt = 20_000_000
    """At a resolution with more cells than this, the table is GeoParquet only."""
