"""Settings of the fine counts that the neural methods learn from."""

import filecmp
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator

from censusgrid.config.fields import Section
from censusgrid.config.sources import Source
from censusgrid.retrieve.formats import is_vector


class TrainingGrid(Source):
    """A raster of counts per cell for part of the study area, in any CRS."""

    blanks: Literal["unknown", "empty"] | None = None
    """What a pixel without data means. Default: `unknown`; required if the raster has no 0."""

    @model_validator(mode="after")
    def _check_format(self) -> Self:
        if vector := next(filter(is_vector, self.files()), None):
            raise ValueError(f"{vector} is a vector file, but a raster of counts is needed")
        return self

    def check_apart_from(self, references: Mapping[str, Section]) -> None:
        for name, reference in references.items():
            for own, other in product(self.files(), reference.files()):
                if own == other or _same_content(own, other):
                    raise ValueError(
                        f"training_grid: {own} is also reference.{name}, or a copy of it. A method "
                        "cannot be scored on what it learned from: give each its own area."
                    )


def _same_content(one: str, other: str) -> bool:
    return Path(one).is_file() and Path(other).is_file() and filecmp.cmp(one, other, shallow=False)
