"""Markers of no data, which often outlive their declaration when a raster is saved anew."""

from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from censusgrid.config.sources import Mask, Source
from censusgrid.core.arrays import Bools
from censusgrid.errors import InputError
from censusgrid.retrieve.labels import comparable

_CERTAIN = [-9999, -99999, -32768, -32767, -(2**31)]
# These can also be measurements, but hardly as the lowest or highest of their surroundings.
_DOUBTFUL = [-999999, -9999.9, -999.9, -999, 9999, 32767, 65535, 99999, 999999]
_DOUBTFUL += [2**31 - 1, 2**32 - 1]
_DOUBTFUL_BYTES = {"uint8": [255], "int8": [-128, 127]}


def undeclared_gaps(stored: NDArray[Any], declared: bool, source: Source) -> Bools:
    markers = _CERTAIN if stored.dtype.kind != "u" else []
    if stored.dtype.kind in "iu" and stored.itemsize > 1 and not declared:
        markers = [*markers, np.iinfo(stored.dtype).max]
    gaps = np.zeros(stored.shape, bool)
    for marker in markers:
        if not _is_named(marker, source):
            gaps |= stored == marker
    return gaps


def refuse_doubtful(values: NDArray[Any], stored_as: str, path: str, source: Source) -> None:
    """For a file that declares no marker. `values` are NaN where there is surely no data."""
    if isinstance(source, Mask) and source.values is not None:
        # Land without data is as habitable as land with an unlisted value.
        return
    extremes = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    for marker in _DOUBTFUL_BYTES.get(stored_as, _DOUBTFUL):
        if marker in extremes and not _is_named(marker, source):
            low, high = (min(extremes[0], 0), max(extremes[1], 0))
            if limits := _DOUBTFUL_BYTES.get(stored_as):
                low, high = min(*limits, 0), max(limits)
            raise InputError(
                f"{path} holds {marker} and declares no nodata value. If that marks missing data, "
                f"set `nodata: {marker}`. If it is a value, set `valid` to the range of all, "
                f"as in `valid: [{np.floor(low):.0f}, {np.ceil(high):.0f}]`."
            )


def _is_named(marker: float, source: Source) -> bool:
    """A value that the config lists as a class, or as masked, is data."""
    classes = getattr(source, "classes", None) or {}
    named = chain(getattr(source, "values", None) or [], *classes.values())
    return str(marker) in (comparable(str(value)) for value in named)
