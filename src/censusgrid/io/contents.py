"""`study.json`, which says what belongs to a study's results, and the names of their bands."""

import json
import zipfile
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from censusgrid import layout
from censusgrid.core.files import replacing
from censusgrid.errors import InputError

FILE_NAME = "study.json"
FORMAT = 1


@dataclass(frozen=True)
class Contents:
    name: str
    variable: dict[str, str]
    """Its `name` and `unit`."""
    methods: list[str]
    """The published one first."""
    years: list[int]
    resolutions: list[int]
    """From coarse to fine."""
    counts: dict[str, str]
    """By year: `census`, `interpolated` or `extrapolated`."""
    breakdowns: dict[str, dict[str, list[str]]]
    """By year: the groups of each breakdown, in the order of the bands after the first."""

    def grid(self, method: str, year: int, resolution: int) -> str:
        """Its path from the folder of this file."""
        path = layout.fill(layout.POPULATION, method=method, year=year, resolution=resolution)
        return layout.within_results(path)

    def text(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=1, ensure_ascii=False) + "\n"

    def save(self, path: str | Path) -> None:
        with replacing(path) as draft:
            draft.write_text(self.text(), encoding="utf-8")

    @classmethod
    def load(cls, path: str | Path | zipfile.Path) -> Self:
        file = Path(path) if isinstance(path, str) else path
        fields = json.loads(file.read_text(encoding="utf-8"))
        if fields.pop("format") > FORMAT:
            raise InputError(f"{path} is from a later censusgrid. Upgrade to open it.")
        return cls(**fields)


def band_names(descriptions: Iterable[str]) -> list[str]:
    """The variable, then the groups."""
    return [each.removesuffix(" per cell") for each in descriptions]


def unused(name: str, taken: Iterable[str]) -> str:
    """Prefixed until it is new. GeoPackages and databases ignore case, so this does too."""
    folded = {each.casefold() for each in taken}
    while name.casefold() in folded:
        name = f"grid_{name}"
    return name
