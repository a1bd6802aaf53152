"""Settings of the regressions on zones."""

from pydantic import Field

from censusgrid.config.fields import Section


class Regressions(Section):
    """Settings of `ols`, `gwr`, `nngwr` and `anngwr`."""

    bandwidth: float | None = Field(default=None, ge=10)
    """The distance in metres at which a zone's weight is 1/e. Default: by cross-validation."""
    max_shrink: float = Field(default=30.0, ge=1, le=1000)
    """`anngwr` divides a zone's bandwidth by at most this. The article goes from 0.3 to 0.01."""
    neighbours: int = Field(default=12, ge=1, le=100)
    """The zones from which a cell takes its coefficients, by inverse distance weighting."""
