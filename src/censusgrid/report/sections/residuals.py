"""What the models leave: whether their errors cluster, and the variograms of those errors."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter

from censusgrid.kriging.variogram import Variogram
from censusgrid.outputs.scales import SERIES, named_scale
from censusgrid.outputs.wording import fixed, length, number, rough, suffix
from censusgrid.report.blocks import (
    Block,
    Collapsible,
    Gallery,
    Note,
    Picture,
    Section,
    Table,
    by_method,
)
from censusgrid.report.figure_writer import FAINT, FigureWriter, arrange, panels_by_step
from censusgrid.report.map_data import zone_name
from censusgrid.report.maps import map_of_zones
from censusgrid.report.results import Results, Row, value

_SIGNIFICANT = 0.05
_CLUSTERS = {
    "HH": ("high among high", "#b2182b"),
    "HL": ("high among low", "#f4a582"),
    "": ("no pattern", "#f6f4ee"),
    "LL": ("low among low", "#2166ac"),
    "LH": ("low among high", "#92c5de"),
}
Fitted = Mapping[tuple[int, int], Variogram]
"""By year and resolution."""


def residuals_section(results: Results, writer: FigureWriter) -> Section | None:
    year = results.last_census
    rows = {row["method"]: row for row in results.rows("moran", year=year)}
    if not any(row["moran_i"] for row in rows.values()):
        return None
    blocks: list[Block] = [
        f"A residual is a unit's density of {results.variable} less what the model predicted, "
        "before kriging and rescaling. Moran's I says whether neighbours have like residuals: it "
        "is near 0 without a pattern, and rises towards 1 as errors cluster."
    ]
    if (own := rows.get(results.published)) and own["moran_i"]:
        blocks += [_verdict(results, year, own), Gallery([_map(results, writer, year)])]
    note = "The models saw these counts, so RMSE and R² tell the fit and not the accuracy."
    return Section("residuals", "Residuals", [*blocks, _table(results, year, rows), Note(note)])


def _verdict(results: Results, year: int, row: Row) -> str:
    moran, expected, p = (value(row, column) for column in ("moran_i", "expected_i", "p"))
    if not p < _SIGNIFICANT:
        meaning = "Chance could give that, so the errors show no clear pattern."
    elif moran > expected:
        meaning = "The errors cluster, so the model misses something that neighbours share."
    else:
        meaning = "Neighbours tend to err in opposite directions."
    return (
        f"For {results.published}{results.when(year)}, Moran's I is {fixed(moran, 2)}, where no "
        f"pattern would give {fixed(expected, 2)}. {meaning}"
    )


def _map(results: Results, writer: FigureWriter, year: int) -> Picture:
    found = {
        zone_name(row["level"], row["id"], row["remainder"] == "True"): row["cluster"]
        for row in results.rows("residuals", method=results.published, year=year)
    }
    codes = {cluster: code for code, cluster in enumerate(_CLUSTERS)}
    values = np.array(
        [codes[found[n]] if n in found else np.nan for n in results.maps.zones(year).names]
    )
    tally, masked = Counter(found.values()), np.isnan(values)
    colours = {f"{name} ({tally[key]:,})": colour for key, (name, colour) in _CLUSTERS.items()}
    blank = f"no habitable land ({masked.sum():,})" if masked.any() else None
    scale = named_scale("a census unit's residual among those of its neighbours", colours, blank)
    return writer.write(
        map_of_zones(results.maps, year, values, masked, scale),
        f"clusters{suffix(year)}",
        f"Clusters of residuals of {results.variable}{results.when(year)}",
        f"Local Moran's I of {results.published}, where p < {_SIGNIFICANT}",
        "A high residual is above the mean one: the model gives that unit too little. Even without "
        "any pattern, up to one unit in twenty is coloured. The published grid is rescaled to the "
        "counts that it keeps.",
    )


def _table(results: Results, year: int, of_method: dict[str, Row]) -> Table:
    rows = [
        [
            method,
            fixed(value(row, "moran_i"), 3),
            "< 0.001" if value(row, "p") < 0.001 else fixed(value(row, "p"), 3),
            number(value(row, "rmse")),
            fixed(value(row, "r2"), 2),
            number(value(row, "n")),
        ]
        for method, row in of_method.items()
    ]
    header = ["Method", "Moran's I", "p", f"RMSE ({results.unit} per km²)", "R²", "n"]
    return Table(f"Residuals by method{results.when(year)}", header, rows)


def variograms_section(results: Results, writer: FigureWriter) -> Section | None:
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
            + (f" No variogram was fitted for {', '.join(others)}." if others else ""),
            *by_method([_chart(results, writer, *each) for each in fitted.items()]),
            Collapsible("The fitted models", [_models(results, fitted)]),
        ],
    )


def _chart(results: Results, writer: FigureWriter, method: str, fitted: Fitted) -> Picture:
    steps = sorted({step for _, step in fitted}, reverse=True)
    years = sorted({min(fitted)[0], max(fitted)[0]})
    figure, panels = panels_by_step(steps, 2.6)
    for axes, step in zip(panels, steps, strict=True):
        for year, colour, marker in zip(years, SERIES, "os", strict=False):
            if variogram := fitted.get((year, step)):
                _draw(axes, variogram, colour, marker)
        axes.set(xlabel="Distance (km)", xlim=0)
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
        axes.locator_params(nbins=4)
        axes.yaxis.set_major_formatter(FuncFormatter(lambda at, _: number(at)))
    panels[0].set_ylabel("Semivariance")
    labels = [results.label(year) or "observed" for year in years]
    key = [
        Line2D([], [], color=colour, marker=marker, ms=4, ls="", label=label)
        for label, colour, marker in zip(labels, SERIES, "os", strict=False)
    ]
    key.append(Line2D([], [], color=FAINT, linewidth=1, label="fitted model"))
    arrange(figure, key)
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
    labels = ["Method", "Year", "Step to"]
    rows = [
        [method, results.label(year), length(step)]
        + [rough(figure, 3) for figure in (each.nugget, each.partial_sill, each.range / 1000)]
        for method, variograms in fitted.items()
        for (year, step), each in variograms.items()
    ]
    caption = f"Exponential models. Nugget and sill are in ({results.unit} per km²)²"
    return Table(caption, [*labels, "Nugget", "Partial sill", "Range (km)"], rows, len(labels))
