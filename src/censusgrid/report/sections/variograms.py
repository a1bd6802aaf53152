"""The variograms by which residuals were kriged."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter

from censusgrid.krige.variogram import Variogram
from censusgrid.report.blocks import Collapsible, Picture, Section, Table, by_method
from censusgrid.report.figure_writer import (
    FAINT,
    NARROW,
    WIDE,
    FigureWriter,
    add_key,
    arrange,
    new_figure,
)
from censusgrid.report.map_data import MapData
from censusgrid.report.results import Results
from censusgrid.report.scales import SERIES
from censusgrid.report.words import length, number, rough

Fitted = Mapping[tuple[int, int], Variogram]
"""By year and resolution."""


def section(map_data: MapData, writer: FigureWriter) -> Section | None:
    results = map_data.results
    fitted: dict[str, dict[tuple[int, int], Variogram]] = {}
    for (method, year, step), variogram in results.variograms.items():
        if variogram and variogram.lags:
            fitted.setdefault(method, {})[year, step] = variogram
    if not fitted:
        return None
    others = dict.fromkeys(method for method, *_ in results.variograms if method not in fitted)
    return Section(
        "variograms",
        "Variograms",
        [
            f"Kriging spreads the density of {results.variable} that a fit left unexplained. A "
            "variogram shows how these residuals differ with distance: a curve that rises says "
            "that neighbours are alike, and a flat one that kriging has little to add."
            + f" No variogram was fitted for {', '.join(others)}."
            * bool(others),
            *by_method([_chart(results, writer, *each) for each in fitted.items()]),
            Collapsible("The fitted models", [_models(results, fitted)]),
        ],
    )


def _chart(results: Results, writer: FigureWriter, method: str, fitted: Fitted) -> Picture:
    steps = sorted({step for _, step in fitted}, reverse=True)
    years = sorted({min(fitted)[0], max(fitted)[0]})
    figure = new_figure(WIDE if len(steps) > 1 else NARROW, 2.6)
    panels = figure.subplots(1, len(steps), squeeze=False)[0]
    for axes, step in zip(panels, steps, strict=True):
        for year, colour, marker in zip(years, SERIES, "os", strict=False):
            if variogram := fitted.get((year, step)):
                _draw(axes, variogram, colour, marker)
        axes.set(title=f"Step to {length(step)}", xlabel="Distance (km)", xlim=0)
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
        axes.locator_params(nbins=4)
        axes.yaxis.set_major_formatter(FuncFormatter(lambda at, _: number(at)))
    panels[0].set_ylabel("Semivariance")
    labels = [results.label(year) if year else "observed" for year in years]
    key = [
        Line2D([], [], color=colour, marker=marker, ms=4, ls="", label=label)
        for label, colour, marker in zip(labels, SERIES, "os", strict=False)
    ]
    key.append(Line2D([], [], color=FAINT, linewidth=1, label="fitted model"))
    add_key(figure, key)
    arrange(figure)
    return writer.write(
        figure,
        f"variograms-{method}",
        f"Variograms of {method}'s residuals of {results.variable}",
        f"Semivariance in ({results.unit} per km²)²",
        "Points are means over pairs of residuals. The fit weights short distances most.",
    )


def _draw(axes: Axes, variogram: Variogram, colour: str, marker: str) -> None:
    if lags := variogram.lags:
        distance = np.linspace(0, 1.05 * lags.distance.max(), 60)
        axes.plot(distance / 1000, variogram.semivariance(distance), color=colour, linewidth=1)
        axes.plot(lags.distance / 1000, lags.semivariance, marker, color=colour, markersize=3)


def _models(results: Results, fitted: Mapping[str, Fitted]) -> Table:
    labels = ["Method"] + ["Year"] * any(results.years) + ["Step to"]
    rows = [
        [method, *[results.label(year)] * bool(year), length(step)]
        + [rough(figure, 3) for figure in (each.nugget, each.partial_sill, each.range / 1000)]
        for method, variograms in fitted.items()
        for (year, step), each in variograms.items()
    ]
    caption = f"Exponential models. Nugget and sill are in ({results.unit} per km²)²"
    return Table(caption, [*labels, "Nugget", "Partial sill", "Range (km)"], rows, len(labels))
