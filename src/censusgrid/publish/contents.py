"""`study.json`: which of the grids in a results folder belong to the study as it now stands."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from censusgrid.core.files import replacing
from censusgrid.errors import InputError
from censusgrid.workflow import paths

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

    def grid(self, method: str, year: int, resolution: int) -> str:
        """Its path from the folder of this file."""
        path = paths.fill(paths.POPULATION, method=method, year=year, resolution=resolution)
        return path.removeprefix(f"{paths.RESULTS}/")

    def text(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=1, ensure_ascii=False) + "\n"

    def save(self, path: str | Path) -> None:
        with replacing(path) as draft:
            draft.write_text(self.text(), encoding="utf-8")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        fields = json.loads(Path(path).read_text(encoding="utf-8"))
        if fields.pop("format") > FORMAT:
            raise InputError(f"{path} is from a later censusgrid. Upgrade to open it.")
        return cls(**fields)
