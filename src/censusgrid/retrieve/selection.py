"""The features that `where` keeps."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import geopandas as gpd
import numpy as np
import pandas as pd

from censusgrid.config.sources import FileOptions
from censusgrid.core.arrays import Bools
from censusgrid.retrieve.labels import as_code, as_text, column, comparable, folded, suggestion
from censusgrid.retrieve.vectors import Vectors, read_batches


class Selection:
    """A value matches as it is spelled or, if no row of any file has that, in another spelling."""

    def __init__(self, paths: Sequence[Vectors], options: FileOptions) -> None:
        self._paths, self._options = paths, options
        self._found: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._examples: dict[str, list[str]] = {}

    def of(self, batch: gpd.GeoDataFrame) -> Bools:
        keep = np.ones(len(batch), bool)
        for name, wanted in self._options.where.items():
            texts = _members(batch, name)
            held = self._examples[name] = texts.unique().tolist()
            exact, alike = _by_spelling(held, wanted)
            for value in wanted:
                if exact[value] or not alike[value] or self._is_spelled(name, value):
                    alike[value] = exact[value]
                self._found[name, value].update(alike[value])
            found = texts.isin([text for each in alike.values() for text in each])
            keep &= batch.index.isin(texts.index[found])
        return keep

    def notes(self) -> list[str]:
        """Once every batch has been seen."""
        return [
            f"`where` found no feature whose '{name}' is '{value}'"
            + suggestion(value, self._examples[name])
            for (name, value), found in self._found.items()
            if not found
        ]

    def _is_spelled(self, name: str, value: str) -> bool:
        seen = map(as_code, self._found[name, value])
        return as_code(value) in seen or (name, value) in self._spelled_anywhere

    @cached_property
    def _spelled_anywhere(self) -> set[tuple[str, str]]:
        """This reads the files a second time, which only a doubt about a spelling calls for."""
        spelled = set()
        for batch in read_batches(self._paths, self._options):
            for name, wanted in self._options.where.items():
                held = _members(batch, name).unique().tolist()
                exact, _ = _by_spelling(held, wanted)
                spelled |= {(name, value) for value in wanted if exact[value]}
        return spelled


def _members(batch: gpd.GeoDataFrame, name: str) -> pd.Series:
    """A row that holds a list comes once for each of its values."""
    return as_text(column(batch, name, batch.attrs["source"]).explode())


def _by_spelling(
    held: list[str], wanted: list[str]
) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """Per wanted value: the texts spelled so, and those equal but for case, spaces and zeros."""
    by_code, by_likeness = defaultdict(list), defaultdict(list)
    for text in held:
        by_code[as_code(text)].append(text)
        by_likeness[comparable(folded(text))].append(text)
    return (
        {value: by_code[as_code(value)] for value in wanted},
        {value: by_likeness[comparable(folded(value))] for value in wanted},
    )
