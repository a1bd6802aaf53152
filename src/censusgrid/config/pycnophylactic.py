"""Settings of `pycnophylactic`."""

from pydantic import Field

from censusgrid.config.fields import Section


class Pycnophylactic(Section):
    """Settings of `pycnophylactic`."""

    max_cells: int = Field(default=3_000_000, ge=100)
    """A study whose bounding box has more cells is solved on larger ones, and interpolated."""
