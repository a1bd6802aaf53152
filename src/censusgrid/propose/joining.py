"""Find the columns on which a table joins the boundaries."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import pandas as pd

from censusgrid.propose.headings import countlike
from censusgrid.propose.sheets import Sheet
from censusgrid.retrieve.labels import as_text, comparable, folded

# A code before a name, and a code after a prefix such as the US Census Bureau's.
_PATTERNS = [r"^(\d+)\s", r"\D(\d+)$"]
_SPLIT_CODE_COLUMNS = 6
_CODE_PART = r"\w{0,6}"


@dataclass(frozen=True)
class Join:
    sheet: Sheet
    columns: list[int]
    pattern: str | None
    unit_column: str
    units: pd.Series
    """The unit of each row that has one, as its `key`."""
    merit: tuple[float, ...]


@cache
def key(text: str) -> str:
    return comparable(folded(text))


def best_join(sheets: list[Sheet], attributes: pd.DataFrame) -> Join | None:
    """The pair of columns that accounts for the most units."""
    ids = {name: as_text(attributes[name]).map(key) for name in attributes}
    ids = {
        name: each
        for name, each in ids.items()
        if (each != "").all() and not each.str.fullmatch(r"-?\d+\.\d+").any()
    }
    holders = defaultdict(list)
    for name, each in ids.items():
        for value in set(each):
            holders[value].append(name)
    sizes = {name: each.nunique() for name, each in ids.items()}
    trust = {name: _trust(name, each) for name, each in ids.items()}

    best = None
    for sheet in sheets:
        for columns, pattern, texts in _candidates(sheet.cells):
            distinct = set(map(key, texts.unique()))
            found = Counter(name for value in distinct for name in holders.get(value, []))
            for name, number in found.items():
                coverage, precision = number / sizes[name], number / len(distinct)
                is_plain = len(columns) == 1 and pattern is None
                merit = (
                    number * math.sqrt(coverage) * trust[name] * (1 if is_plain else 0.9),
                    ids[name].str.contains(r"\d").all(),
                    precision,
                )
                if max(coverage, precision) >= 0.5 and (best is None or merit > best.merit):
                    keys = texts.map(key)
                    best = Join(sheet, columns, pattern, name, keys[keys.isin(ids[name])], merit)
    return best


def _trust(name: str, ids: pd.Series) -> float:
    """Row numbers match any small integers, and counts match the same counts."""
    numbers = pd.to_numeric(ids, errors="coerce")
    is_row_number = numbers.is_unique and numbers.min() <= 1 and numbers.max() <= len(ids)
    return 0.1 if countlike(name) > 0 else 0.5 if is_row_number else 1


def _candidates(cells: pd.DataFrame) -> Iterator[tuple[list[int], str | None, pd.Series]]:
    """Ids as they stand, cut out of longer text, or split over two columns."""
    parts = []
    for position in cells:
        texts = cells[position].astype(str)
        yield [position], None, texts
        sample = texts.iloc[:: max(len(texts) // 200, 1)]
        for pattern in _PATTERNS:
            if (
                sum(bool(re.search(pattern, text)) and not _is_number(text) for text in sample)
                > len(sample) / 2
            ):
                yield [position], pattern, texts.str.extract(pattern)[0].fillna("")
        if (sample.str.fullmatch(_CODE_PART) & sample.str.contains(r"\d")).mean() > 0.5:
            parts.append(position)
    for first, second in combinations(parts[:_SPLIT_CODE_COLUMNS], 2):
        yield [first, second], None, cells[first] + cells[second]


def _is_number(text: str) -> bool:
    return not any(map(str.isalpha, text))
