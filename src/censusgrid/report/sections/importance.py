"""Which layers each method used, at each of its steps."""

from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from censusgrid.report.blocks import Picture, Section, by_method
from censusgrid.report.figure_writer import (
    FAINT,
    INK,
    NARROW,
    WIDE,
    FigureWriter,
    add_key,
    arrange,
    new_figure,
)
from censusgrid.report.map_data import MapData
from censusgrid.report.results import Results, Row, value
from censusgrid.report.scales import SERIES
from censusgrid.report.words import length, shortened

_MAX_LAYERS = 15
_GAIN = (
    " XGBoost's gain is a second opinion. It credits mostly one of several similar layers, so the "
    "two can differ widely."
)
_DIAMOND: dict[str, Any] = {"marker": "D", "ms": 3, "mfc": "w", "mec": INK, "mew": 0.7, "ls": ""}


def section(map_data: MapData, writer: FigureWriter) -> Section | None:
    results = map_data.results
    pictures = [
        _chart(results, writer, method, rows)
        for method in results.contents.methods
        if (rows := list(results.rows("importance", method=method)))
    ]
    if not pictures:
        return None
    return Section(
        "importance",
        "Importance",
        [
            f"How much each layer matters to a method's estimate of {results.variable}, as a share "
            "of all layers' importance at that step. Layers that resemble each other share their "
            "importance, and a high one shows use, not cause."
            + _GAIN
            * any(row["gain"] for row in results.rows("importance")),
            *by_method(pictures),
        ],
    )


def _chart(results: Results, writer: FigureWriter, method: str, rows: Sequence[Row]) -> Picture:
    steps = sorted({int(row["resolution"]) for row in rows}, reverse=True)
    years = sorted({int(row["year"]) for row in rows})
    years = sorted({years[0], years[-1]})
    weight: dict[str, float] = {}
    for row in rows:
        weight[row["covariate"]] = weight.get(row["covariate"], 0) + value(row, "importance")
    layers = sorted(weight, key=lambda layer: -weight[layer])[:_MAX_LAYERS]

    figure = new_figure(WIDE if len(steps) > 1 else NARROW, 1.1 + 0.2 * len(layers))
    panels = figure.subplots(1, len(steps), sharex=True, squeeze=False)[0]
    for axes, step in zip(panels, steps, strict=True):
        _bars(axes, [row for row in rows if int(row["resolution"]) == step], layers, years)
        axes.set(title=f"Step to {length(step)}", xlabel="% of the importance")
    panels[0].set_xlim(left=0)
    panels[0].set_yticks(range(len(layers)), [shortened(layer, 32) for layer in layers])
    key: list[Artist] = [
        Patch(fc=colour, label=year) for year, colour in zip(years, SERIES, strict=False) if year
    ]
    if any(row["selected"] == "False" for row in rows):
        key.append(Patch(fc="white", ec=FAINT, linewidth=0.6, label="hollow: not selected"))
    if any(row["gain"] for row in rows):
        key.append(Line2D([], [], label="XGBoost's gain", **_DIAMOND))
    if key:
        add_key(figure, key)
    arrange(figure)
    return writer.write(
        figure,
        f"importance-{method}",
        f"What {method} uses to place {results.variable}",
        f"The {len(layers)} most important of {len(weight)} layers"
        if len(layers) < len(weight)
        else "All layers",
        f"The importance table has every layer and year of {method}.",
    )


def _bars(axes: Axes, rows: Sequence[Row], layers: list[str], years: list[int]) -> None:
    height = 0.76 / len(years)
    for index, (year, colour) in enumerate(zip(years, SERIES, strict=False)):
        shown = [row for row in rows if int(row["year"]) == year and row["covariate"] in layers]
        offset = (index - (len(years) - 1) / 2) * height
        places = [layers.index(row["covariate"]) + offset for row in shown]
        gains = [value(row, "gain") for row in shown]
        axes.plot(gains, places, clip_on=False, in_layout=False, zorder=3, **_DIAMOND)
        axes.barh(
            places,
            [value(row, "importance") for row in shown],
            0.8 * height,
            color=[colour if row["selected"] == "True" else "white" for row in shown],
            edgecolor=colour,
            linewidth=0.6,
            in_layout=False,
        )
    axes.set(ylim=(len(layers) - 0.5, -0.5), yticks=[], xmargin=0.12)
    axes.tick_params(axis="y", length=0)
    axes.locator_params(axis="x", nbins=4)
    axes.grid(axis="x")
