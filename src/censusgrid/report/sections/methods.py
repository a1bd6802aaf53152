"""The methods: how well each model fits, which layers it used, and its coefficients."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from censusgrid.core.arrays import Floats
from censusgrid.outputs.scales import SERIES
from censusgrid.outputs.wording import UNKNOWN, fixed, length, number, percent, rough, shortened
from censusgrid.report.blocks import Block, Collapsible, Note, Picture, Section, Table, by_method
from censusgrid.report.figure_writer import FAINT, INK, FigureWriter, arrange, panels_by_step
from censusgrid.report.map_data import block_sums
from censusgrid.report.maps import ColourRamp, RasterBand, bands_of, thumbnails
from censusgrid.report.results import Results, Row, value

DESCRIPTIONS = {
    "blend": "Small neural networks and models in proportion to the layers, which predict each "
    "cell and are mixed by their errors on hidden units",
    "rfrk": "A random forest at each step to the finest cells, with its residuals kriged",
    "rf": "A random forest at each step from units to the finest cells",
    "mlrk": "A linear regression at each step to the finest cells, with its residuals kriged",
    "mlr": "A linear regression at each step from units to the finest cells",
    "dasymetric_rf": "A random forest of the units' log density, applied to the cells",
    "xgboost": "Boosted trees of the units' log density, applied to the cells",
    "cubist": "Rules, each with a linear model of the units' log density, applied to the cells",
    "stack": "A weighted sum of several learners of the units' log density",
    "ols": "One linear regression of the units' density for the whole study",
    "gwr": "A linear regression around each unit, in which nearer units weigh more",
    "nngwr": "A linear regression around each unit, with no negative coefficient",
    "anngwr": "A linear regression around each unit, narrowed until no coefficient is negative",
    "pycnophylactic": "Tobler's smoothest surface that keeps every count; it uses no covariate",
    "weighted": "In proportion to the layer or the class weights that the config names",
    "neural": "A neural network with one hidden layer, which reads each cell's covariates",
    "neural_staged": "Rounds of neural networks that also read the surroundings and the last round",
    "areal": "An even spread over each unit's habitable land",
}
_MAX_LAYERS = 15
_GAIN = (
    " XGBoost's gain is a second opinion. It credits mostly one of several similar layers, so the "
    "two can differ widely."
)
_DIAMOND: dict[str, Any] = {"marker": "D", "ms": 3, "mfc": "w", "mec": INK, "mew": 0.7, "ls": ""}
_GLOBAL = "ols"
_MAX_SLOPES = 5
_MAX_ROWS = 30


def methods_section(results: Results, writer: FigureWriter) -> Section:
    rows = [
        [method + " (published)" * (method == results.published), DESCRIPTIONS[method]]
        for method in results.contents.methods
    ]
    blocks: list[Block] = [
        f"A method says only where in a unit the {results.variable} is denser. Its estimate is "
        "then rescaled to the unit's count.",
        Table("The methods that were run", ["Method", "How it estimates density"], rows, labels=2),
    ]
    if learners := list(results.rows("learners", year=results.last_census)):
        blocks += _learners(results, learners)
    if fits := list(results.rows("fits")):
        blocks.append(Collapsible("How well each step fits", [_fits(results, fits)]))
    return Section("methods", "Methods", blocks)


def _learners(results: Results, learners: list[Row]) -> list[Block]:
    year = results.last_census
    out_of_bag = {row["method"]: value(row, "oob_r2") for row in results.rows("fits", year=year)}
    rows = [
        [
            row["method"],
            row["learner"],
            percent(value(row, "pct_mre")),
            fixed(value(row, "rmse"), 3),
            fixed(value(row, "r2"), 2),
            fixed(out_of_bag[row["method"]], 2) if row["learner"] == "dasymetric_rf" else UNKNOWN,
            UNKNOWN if row["learner"] == "stack" else fixed(value(row, "coefficient"), 2),
        ]
        for row in learners
    ]
    header = ["Method", "Learner", "Relative error", "RMSE", "R²", "Out-of-bag R²", "Weight"]
    return [
        Table(f"Errors of each learner in log density{results.when(year)}", header, rows, labels=2),
        Note(
            "Each unit is scored by a fit, or for out-of-bag R² by the trees, that did not see it. "
            "The weight is a learner's in the stack. These figures tell how well the densities of "
            "units are learned, and little about cells."
        ),
    ]


def _fits(results: Results, fits: list[Row]) -> Table:
    labels = ["Method", "Year", "Step to"]
    scores = {"train_r2": "Training R²", "test_r2": "Test R²", "oob_r2": "Out-of-bag R²"}
    given = {column: name for column, name in scores.items() if any(row[column] for row in fits)}
    rows = [
        [
            row["method"],
            row["year"] if any(results.years) else "",
            length(int(row["resolution"])),
            number(value(row, "rows")),
            *(fixed(value(row, column), 2) for column in given),
        ]
        for row in fits
    ]
    caption = (
        f"Fits to the density of {results.variable}. Later steps learn from the step before, "
        "so their R² is no measure of accuracy"
    )
    return Table(caption, [*labels, "Rows", *given.values()], rows, len(labels))


def importance_section(results: Results, writer: FigureWriter) -> Section | None:
    pictures = [
        _importance_chart(results, writer, method, rows)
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
            + (_GAIN if any(row["gain"] for row in results.rows("importance")) else ""),
            *by_method(pictures),
        ],
    )


def _importance_chart(
    results: Results, writer: FigureWriter, method: str, rows: Sequence[Row]
) -> Picture:
    steps = sorted({int(row["resolution"]) for row in rows}, reverse=True)
    years = sorted({int(row["year"]) for row in rows})
    years = sorted({years[0], years[-1]})
    weight: dict[str, float] = {}
    for row in rows:
        weight[row["covariate"]] = weight.get(row["covariate"], 0) + value(row, "importance")
    layers = sorted(weight, key=lambda layer: -weight[layer])[:_MAX_LAYERS]

    figure, panels = panels_by_step(steps, 1.1 + 0.2 * len(layers), sharex=True)
    for axes, step in zip(panels, steps, strict=True):
        _bars(axes, [row for row in rows if int(row["resolution"]) == step], layers, years)
        axes.set(xlabel="% of the importance")
    panels[0].set_xlim(left=0)
    panels[0].set_yticks(range(len(layers)), [shortened(layer, 32) for layer in layers])
    key: list[Artist] = [
        Patch(fc=colour, label=year) for year, colour in zip(years, SERIES, strict=False) if year
    ]
    if any(row["selected"] == "False" for row in rows):
        key.append(Patch(fc="white", ec=FAINT, linewidth=0.6, label="hollow: not selected"))
    if any(row["gain"] for row in rows):
        key.append(Line2D([], [], label="XGBoost's gain", **_DIAMOND))
    arrange(figure, key)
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


def coefficients_section(results: Results, writer: FigureWriter) -> Section | None:
    if not results.coefficients:
        return None
    blocks: list[Block] = [
        f"A slope is the rise in {results.unit} per habitable km² for one unit more of its layer, "
        "and the intercept is the density where every layer is 0. They describe the fit before "
        "correction, and show association, not cause."
    ]
    if local := [method for method in results.coefficients if method != _GLOBAL]:
        blocks += by_method([_coefficient_maps(results, writer, method) for method in local])
    if _GLOBAL in results.coefficients:
        blocks.append(_coefficient_table(results))
    return Section("coefficients", "Coefficients", blocks)


def _ranked(results: Results, method: str) -> list[RasterBand]:
    """The intercept, and then the slopes by their importance in the last census."""
    intercept, *slopes = bands_of(results.coefficients[method])
    rows = results.rows("importance", method=method, year=results.last_census)
    rank = {row["covariate"]: place for place, row in enumerate(rows)}
    return [intercept, *sorted(slopes, key=lambda band: rank.get(band.name, len(rank)))]


def _coefficient_maps(results: Results, writer: FigureWriter, method: str) -> Picture:
    year = results.years[-1]
    bands = _ranked(results, method)
    # Its middle is grey, and so differs from the white outside the study area.
    ramp = ColourRamp(colormaps["coolwarm"].resampled(21), ("negative", "positive"), _around_zero)
    figure, size = thumbnails(results.maps, bands[: 1 + _MAX_SLOPES], 3, ramp)
    return writer.write(
        figure,
        f"coefficients-{method}",
        f"Coefficients of {method} for {results.variable}{results.when(year)}",
        f"In {results.unit} per km², for slopes per unit of the layer. Cells of {length(size)}. "
        "The colours span the range under each name",
        "Grey is 0, and each map has its own scale."
        + f" Of {len(bands) - 1} slopes, {_MAX_SLOPES} are shown." * (len(bands) > 1 + _MAX_SLOPES)
        + f" The values are in coefficients/{method}/{year}.tif.",
    )


def _around_zero(values: Floats) -> tuple[float, float]:
    limit = float(np.quantile(np.abs(values), 0.98) or np.abs(values).max()) or 1
    return -limit, limit


def _coefficient_table(results: Results) -> Table:
    bands, rows = _ranked(results, _GLOBAL), []
    for band in bands[:_MAX_ROWS]:
        sums, counts = block_sums(band.path, 64, band.number)
        rows.append([band.name, rough(np.nansum(sums) / counts.sum(), 3)])
    caption = f"Coefficients of {_GLOBAL}{results.when(results.years[-1])}, the same everywhere"
    caption += f": {_MAX_ROWS} of {len(bands):,}" * (len(bands) > _MAX_ROWS)
    return Table(caption, ["Layer", "Coefficient"], rows)
