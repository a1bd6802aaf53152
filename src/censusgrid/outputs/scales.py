"""Classes of values, in colours that differ in lightness and so suit colour-blind readers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.ticker import MaxNLocator

from censusgrid.core.arrays import Floats, Ints
from censusgrid.outputs.wording import number, signed

# Darker than any pale class of a diverging scale, for those who cannot tell it by hue.
_MID_GREY = "#8c8c8c"
# Okabe and Ito's.
SERIES = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000"]
_MAX_EDGES = 9
_ROUND = [1, 2, 5]
_LADDERS: list[Sequence[float]] = [[1, 1.5, 2, 3, 5, 7], _ROUND, [1, 3], [1]]
# The shares of the total that may lie in the lowest and below the highest class.
_SHARES = 0.005, 0.98


@dataclass(frozen=True)
class ColourScale:
    title: str
    edges: Sequence[float]
    """The first and the last class are open."""
    colours: Sequence[str]
    blank: str | None = None
    """What the grey places are, if there can be any."""
    grey: str = "#dcdfe3"
    names: Sequence[str] = ()
    """Of the classes, if they are kinds and not ranges."""

    def classes(self, values: Floats) -> Ints:
        return np.searchsorted(self.edges, values, side="right").astype(np.uint8)

    def labels(self) -> list[str]:
        return list(map(signed if self.edges[0] < 0 else number, self.edges))


def density_scale(title: str, densities: Floats, areas: Floats | None = None) -> ColourScale:
    """Roughly logarithmic, over the densities at which nearly all of the total lies."""
    low, high = 1.0, 100.0
    if (lived := densities > 0).any():
        values = densities[lived].astype(np.float64)
        counts = values if areas is None else values * areas[lived]
        low, high = np.quantile(values, _SHARES, weights=counts, method="inverted_cdf")
    low = min(low, high / 10)
    for ladder in _LADDERS:
        if len(edges := _round_numbers(ladder, low, high)) <= _MAX_EDGES:
            break
    edges = edges[-_MAX_EDGES:]
    # Dark shades are the hardest to tell apart, so they get the larger steps.
    shades = 0.9 * np.linspace(0, 1, len(edges) + 1) ** 1.35
    return ColourScale(title, edges, _colours("magma_r", shades), "0")


def diverging_scale(
    title: str, steps: Sequence[float], ramp: str, blank: str | None = None
) -> ColourScale:
    """`steps` are the positive edges."""
    edges = [-step for step in reversed(steps)] + list(steps)
    colours = _colours(ramp, np.linspace(0.06, 0.94, len(edges) + 1))
    return ColourScale(title, edges, colours, blank, _MID_GREY)


def even_scale(title: str, values: Floats, blank: str | None = None) -> ColourScale:
    """In equal steps, over the range in which most of the values lie."""
    low, high = np.quantile(values, [0.02, 0.98]) if len(values) else (0, 1)
    if high - low < 0.04 * high or not high:
        low, high = max(low - 1, 0), high + 1
    ticks = MaxNLocator(7, steps=[*_ROUND, 10]).tick_values(low, high)
    edges = [round(float(tick), 9) for tick in ticks if low < tick < high]
    return ColourScale(
        title, edges, _colours("YlGnBu", np.linspace(0.1, 0.9, len(edges) + 1)), blank
    )


def named_scale(title: str, colours: Mapping[str, str], blank: str | None = None) -> ColourScale:
    """For the values 0, 1, 2 and so on, which stand for the names in `colours`."""
    edges = range(1, len(colours))
    return ColourScale(title, edges, list(colours.values()), blank, names=list(colours))


def steps_for(differences: Floats) -> list[float]:
    """Five round edges, of which few differences pass the last."""
    sizes = np.abs(differences[np.abs(differences) > 0])
    high = float(np.quantile(sizes, 0.99)) if len(sizes) else 100.0
    return _round_numbers(_ROUND, high / 1000, high)[-5:]


def round_below(value: float) -> float:
    return _round_numbers(_ROUND, value / 10, value)[-1]


def _round_numbers(ladder: Sequence[float], low: float, high: float) -> list[float]:
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    rungs = (float(f"{step}e{power}") for power in powers for step in ladder)
    return [rung for rung in rungs if low <= rung <= high]


def _colours(ramp: str, shades: Floats) -> list[str]:
    return [to_hex(colormaps[ramp](at)) for at in shades]
