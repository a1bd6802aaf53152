"""Which layers each method used, at each of its steps."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from censusgrid.report.atlas import Atlas
from censusgrid.report.blocks import Folded, Picture, Section, Table, by_method
from censusgrid.report.press import FAINT, NARROW, WIDE, Press, arrange, sheet
from censusgrid.report.results import Results, Row, value
from censusgrid.report.scales import SERIES
from censusgrid.report.words import fixed, length, number, shortened

_MAX_LAYERS = 15


def section(atlas: Atlas, press: Press) -> Section | None:
    results = atlas.results
    pictures = [
        _chart(results, press, method, rows)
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
            "importance, and a high one shows use, not cause.",
            *by_method(pictures),
            Folded("How well each step fits", [_fits(results)]),
        ],
    )


def _chart(results: Results, press: Press, method: str, rows: Sequence[Row]) -> Picture:
    steps = sorted({int(row["resolution"]) for row in rows}, reverse=True)
    years = sorted({int(row["year"]) for row in rows})
    years = sorted({years[0], years[-1]})
    weight: dict[str, float] = {}
    for row in rows:
        weight[row["covariate"]] = weight.get(row["covariate"], 0) + value(row, "importance")
    layers = sorted(weight, key=lambda layer: -weight[layer])[:_MAX_LAYERS]

    figure = sheet(WIDE if len(steps) > 1 else NARROW, 1.1 + 0.2 * len(layers))
    panels = figure.subplots(1, len(steps), sharex=True, squeeze=False)[0]
    for axes, step in zip(panels, steps, strict=True):
        _bars(axes, [row for row in rows if int(row["resolution"]) == step], layers, years)
        axes.set(title=f"Step to {length(step)}", xlabel="% of the importance")
    panels[0].set_yticks(range(len(layers)), [shortened(layer, 32) for layer in layers])
    key = [
        Patch(fc=colour, label=year) for year, colour in zip(years, SERIES, strict=False) if year
    ]
    if any(row["selected"] == "False" for row in rows):
        key.append(Patch(fc="white", ec=FAINT, linewidth=0.6, label="hollow: not selected"))
    if key:
        figure.legend(handles=key, loc="outside lower center", ncols=len(key))
    arrange(figure)
    return press.print(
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
        places = np.array([layers.index(row["covariate"]) for row in shown])
        axes.barh(
            places + (index - (len(years) - 1) / 2) * height,
            [value(row, "importance") for row in shown],
            0.8 * height,
            color=[colour if row["selected"] == "True" else "white" for row in shown],
            edgecolor=colour,
            linewidth=0.6,
            in_layout=False,
        )
    axes.set(ylim=(len(layers) - 0.5, -0.5), yticks=[])
    axes.tick_params(axis="y", length=0)
    axes.locator_params(axis="x", nbins=4)
    axes.grid(axis="x")


def _fits(results: Results) -> Table:
    labels = ["Method"] + ["Year"] * any(results.years) + ["Step to"]
    rows = [
        [
            row["method"],
            *[row["year"]] * any(results.years),
            length(int(row["resolution"])),
            number(value(row, "rows")),
            *(fixed(value(row, column), 2) for column in ("train_r2", "test_r2")),
        ]
        for row in results.rows("fits")
    ]
    caption = (
        f"Fits to the density of {results.variable}. Later steps learn from the step before, "
        "so their R² is no measure of accuracy"
    )
    return Table(caption, [*labels, "Rows", "Training R²", "Test R²"], rows, len(labels))
