"""Settings of the bundle."""

from typing import Annotated

from pydantic import Field, StringConstraints

from censusgrid.config.fields import OneOrMore, Section


class Publication(Section):
    """What a data repository asks of those who deposit the results."""

    authors: OneOrMore[str] | None = None
    """People or institutions to credit."""
    description: str | None = None
    """A few sentences on the study."""
    licence: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_.+-]+$")] | None = None
    """The results' terms as an SPDX id, such as `CC-BY-4.0`. The inputs' terms may limit it."""
    share: list[str] = Field(default_factory=list)
    """Inputs whose maps may go into the bundle, as `compare.NAME` or `covariates.NAME`."""
    public_urls: list[str] = Field(default_factory=list)
    """Inputs whose `url` may be published, named as in `inputs.csv`, and perhaps `catalogue`."""
