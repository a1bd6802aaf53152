"""Ids, class labels and column names, compared the way people mean them."""

import difflib
import json
import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from censusgrid.errors import InputError, listing

SHAPE_COLUMN = "_shape"
"""What the geometry of a vector file is renamed to."""

_PLAIN_NUMBER = re.compile(r"(-?)0*([0-9]+)(?:\.([0-9]*?)0*)?")
_BOOLEANS = {"true": "1", "false": "0"}


def text_of(value: object) -> str:
    """One value as stripped NFC text: 11001.0 is "11001" and a missing value is ""."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value).strip()
    if isinstance(value, tuple):
        return ", ".join(map(text_of, value))
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating | Decimal) and float(value).is_integer():
        return str(int(value))
    return str(value)


def as_text(series: pd.Series) -> pd.Series:
    """`text_of` every value."""
    codes, texts = _distinct_texts(series)
    return pd.Series(
        np.array(texts, dtype=object)[codes], index=series.index, name=series.name, dtype=str
    )


def hashable(cells: pd.Series) -> pd.Series:
    """Lists as tuples and mappings as JSON, so that cells can be compared and counted."""

    def frozen(value: object) -> object:
        if isinstance(value, dict):
            return json.dumps(value, ensure_ascii=False, default=str)
        return tuple(map(frozen, value)) if isinstance(value, list | set | np.ndarray) else value

    if not pd.api.types.infer_dtype(cells).startswith("mixed"):
        return cells
    return pd.Series(map(frozen, cells), cells.index, object, cells.name)


def comparable(text: str) -> str:
    """One spelling for "1", "001", "1.0" and "true". Other text stays as it is."""
    # Done on digits, since long codes do not survive a trip through float.
    if number := _PLAIN_NUMBER.fullmatch(text):
        sign, whole, fraction = number.groups()
        return f"{sign}{whole}.{fraction}" if fraction else sign + whole
    return _BOOLEANS.get(text.lower(), text)


def folded(text: str) -> str:
    """The text without case, spaces or full-width forms."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def loose(text: str) -> str:
    """One spelling for texts that differ only in case, spaces and the zeros of a number."""
    return comparable(folded(text))


def matches(series: pd.Series, wanted: list[str]) -> NDArray[np.bool_]:
    """Which values are among `wanted`: as spelled or, where none is, by `comparable` spelling."""
    codes, texts = _distinct_texts(series)
    texts = list(map(as_code, texts))
    exact = {as_code(value) for value in wanted}
    # A column may hold both 1.1 and 1.10, or 10 and 010, as different codes.
    others = set(map(comparable, exact.difference(texts)))
    return np.array([text in exact or comparable(text) in others for text in texts])[codes]


def column(frame: pd.DataFrame, name: str, source: str) -> pd.Series:
    """The column called `name`, or the only one that differs from it in case or spaces."""
    headers = [text_of(header) for header in frame.columns]
    found = positions(headers, name)
    if len(found) > 1:
        raise InputError(
            f"{source} has {len(found)} columns that could be '{name}': "
            f"{listing(repr(headers[position]) for position in found)}. Rename all but one."
        )
    if not found:
        shown = [header for header in headers if header != SHAPE_COLUMN]
        raise InputError(
            f"{source} has no column '{name}'{suggestion(name, shown)}. "
            f"Its columns are: {listing(shown, limit=30) or 'none'}."
        )
    return frame.iloc[:, found[0]]


def positions(headers: list[str], name: str) -> list[int]:
    """Where `name` stands among the headers: exactly, or failing that once `folded`."""
    name = text_of(name)
    exact = [at for at, header in enumerate(headers) if header == name]
    return exact or [at for at, header in enumerate(headers) if loose(header) == loose(name)]


def suggestion(text: str, candidates: Iterable[str]) -> str:
    """A bracket naming the candidates closest to `text`, or nothing if none is close."""
    by_key = {folded(candidate): candidate for candidate in candidates}
    close = difflib.get_close_matches(folded(text), by_key, n=2)
    return f" (did you mean {' or '.join(repr(by_key[key]) for key in close)}?)" if close else ""


def as_code(text: str) -> str:
    """Without what saving as a float or a flag adds."""
    text = text_of(text)
    return _BOOLEANS.get(text.lower(), re.sub(r"^(-?\d+)\.0*$", r"\1", text))


def _distinct_texts(series: pd.Series) -> tuple[NDArray[np.intp], list[str]]:
    """Each row's index into the texts of the distinct values. Missing is -1, the last text."""
    codes, values = pd.factorize(series)
    return codes, [*map(text_of, values.tolist()), ""]
