"""How far the grids can be trusted."""

from collections.abc import Iterable

import numpy as np
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from censusgrid.config.methods import BASELINE
from censusgrid.core.arrays import Floats, ratio
from censusgrid.outputs.scales import SERIES, diverging_scale
from censusgrid.outputs.wording import (
    SPACE,
    area,
    fixed,
    in_year,
    joined,
    length,
    number,
    percent,
    rough,
    suffix,
)
from censusgrid.report.blocks import (
    Block,
    Collapsible,
    Gallery,
    Note,
    Picture,
    Section,
    Table,
    by_age,
)
from censusgrid.report.figure_writer import FAINT, NARROW, FigureWriter, arrange, new_figure
from censusgrid.report.maps import map_of_zones
from censusgrid.report.results import Results, Row, value

_ERROR_STEPS = [5, 10, 25, 50]
_MAX_VECTOR_POINTS = 1500


def accuracy_section(results: Results, writer: FigureWriter) -> Section:
    blocks = _validation(results, writer)
    if references := list(results.rows("accuracy", protocol="reference")):
        last = str(max(int(row["year"]) for row in references))
        latest = [row for row in references if row["year"] == last]
        caption = f"Errors in {results.variable} against the reference"
        blocks += [
            "The grids were also compared with true counts that no method saw. Smaller cells or "
            "units score worse, so compare methods only at one size.",
            *by_age(lambda rows: _table(results, caption, rows, True), references, latest),
        ]
    return Section("accuracy", "Accuracy", blocks)


def held_out(results: Results, year: int) -> dict[str, Row]:
    """By method, at the finest resolution."""
    rows = results.rows("accuracy", protocol="held_out", year=year, resolution=results.grid.finest)
    methods = {*results.contents.methods, BASELINE}
    return {row["method"]: row for row in rows if row["method"] in methods}


def why_not_validated(results: Results) -> str:
    if not results.counted:
        return "since no mapped year has a census to test against"
    if results.published in results.validated:
        return "since too few units have counts of their own to hide some"
    return f"since the setting validation.methods leaves out {results.published}"


def warnings(results: Results) -> list[str]:
    by_year = {year: held_out(results, year) for year in results.counted}
    return [
        f"{results.published} places the {results.variable} worse than an even spread "
        f"does{in_year(year)}. Check the covariates, or publish {BASELINE}."
        for year, rows in by_year.items()
        if results.published in rows
        and _misplaced(rows[results.published]) > _misplaced(rows[BASELINE])
    ]


def _validation(results: Results, writer: FigureWriter) -> list[Block]:
    by_year = {year: held_out(results, year) for year in results.counted}
    scored = [year for year, rows in by_year.items() if results.published in rows]
    blocks: list[Block] = [
        f"The grids of {results.variable} are not validated, {why_not_validated(results)}."
    ]
    if scored:
        blocks = [
            "The counts that a grid was made from cannot test it. So neighbouring census units "
            "were merged, the method was run again knowing only their sum, and its split of that "
            f"sum was compared with the hidden counts of {results.variable}.",
            _verdict(results, scored[-1], by_year[scored[-1]]),
        ]
        if results.estimated:
            untested = joined(map(results.label, results.estimated))
            blocks.append(f"No score of this test holds for {untested}, for lack of a census.")
    if every_row := [row for rows in by_year.values() for row in rows.values()]:
        caption = f"Errors in hidden counts of {results.variable}"
        blocks += [_table(results, caption, every_row), _key(results)]
    galleries = {
        year: Gallery([draw(results, writer, year, estimates) for draw in (_scatter, _error_map)])
        for year in scored
        if (estimates := results.censuses[year].held_out) is not None
    }
    if galleries:
        blocks.append(galleries[max(galleries)])
    if len(galleries) > 1:
        blocks.append(Collapsible(f"The same for {min(galleries)}", [galleries[min(galleries)]]))
    return blocks


def _verdict(results: Results, year: int, rows: dict[str, Row]) -> str:
    own = rows[results.published]
    even = f" An even spread ({BASELINE}) misplaces {percent(_misplaced(rows[BASELINE]))}."
    return (
        f"Among {number(value(own, 'n'))} hidden units of about {area(value(own, 'unit_km2'))}, "
        f"{results.published} puts {percent(_misplaced(own))} of the {results.variable}"
        f"{in_year(year)} in the wrong one, and misses a unit's count by "
        f"{rough(value(own, 'mae'), 3)} {results.unit} on average."
        f"{even * (results.published != BASELINE)} Errors in single cells are larger."
    )


def _key(results: Results) -> Note:
    untested = [each for each in results.contents.methods if each not in results.validated]
    return Note(
        f"Misplaced is the share of the {results.variable} that would have to move for estimate "
        "and count to agree. MAE is the mean size of an error, and RMSE weights large ones more. "
        "R² is 1 for a perfect estimate, and below 0 for one worse than the mean count."
        + (f" To test {joined(untested)} as well, set validation.methods." if untested else "")
    )


def _misplaced(row: Row) -> float:
    return value(row, "pct_misplaced")


def _table(results: Results, caption: str, rows: Iterable[Row], reference: bool = False) -> Table:
    def order(row: Row) -> tuple[int, str, int, float]:
        return -int(row["year"]), row["against"], int(row["resolution"]), _misplaced(row)

    def line(row: Row) -> list[str]:
        against = [row["against"], length(int(row["resolution"]))] if reference else []
        method = row["method"] + f"{SPACE}(published)" * (row["method"] == results.published)
        mae, rmse, n = (number(value(row, column)) for column in ("mae", "rmse", "n"))
        figures = [percent(_misplaced(row)), mae, rmse, fixed(value(row, "r2"), 2), n]
        return [results.label(row["year"]), *against, method, *figures]

    labels = ["Year", "Reference", "Grid", "Method"] if reference else ["Year", "Method"]
    measures = ["Misplaced", f"MAE ({results.unit})", f"RMSE ({results.unit})", "R²", "n"]
    body = [line(row) for row in sorted(rows, key=order)]
    return Table(f"{caption}, best first", labels + measures, body, len(labels))


def _scatter(results: Results, writer: FigureWriter, year: int, estimates: Floats) -> Picture:
    hidden = np.isfinite(estimates)
    points = np.stack([results.maps.zones(year).count[hidden], estimates[hidden]])
    counted = points[0][points[0] > 0]
    high = 1.4 * (points.max() or 1)
    low = min(max(counted.min(initial=high) / 2, high / 1e5), high / 12)

    figure = new_figure(NARROW, NARROW)
    axes = figure.subplots()
    axes.set(xscale="log", yscale="log", xlim=(low, high), ylim=(low, high))
    for axis, label in ((axes.xaxis, "Counted"), (axes.yaxis, "Estimated")):
        axis.set_major_locator(LogLocator(subs=[1, 3] if high / low < 150 else [1]))
        axis.set_major_formatter(FuncFormatter(lambda at, _: number(at)))
        axis.set_minor_locator(NullLocator())
        axis.set_label_text(f"{label} ({results.unit})")
    axes.grid()
    axes.plot([low, high], [low, high], color=FAINT, linewidth=0.8, label="estimate = count")
    many = points.shape[1] > _MAX_VECTOR_POINTS
    (dots,) = axes.plot(*points.clip(low), "o", color=SERIES[0], label="hidden census unit")
    dots.set(markersize=2 if many else 4.5, mew=0, alpha=0.6, clip_on=False, rasterized=many)
    axes.legend(loc="upper left", frameon=True, edgecolor="none", framealpha=0.9)
    arrange(figure)
    return writer.write(
        figure,
        f"held-out{suffix(year)}",
        f"Estimated against counted {results.variable}{in_year(year)}",
        f"Estimated by {results.published} with the counts of {points.shape[1]:,} units hidden",
        "Units above the line were overestimated. Both axes are logarithmic"
        + (", and smaller values lie on them." if (points < low).any() else "."),
    )


def _error_map(results: Results, writer: FigureWriter, year: int, estimates: Floats) -> Picture:
    count = results.maps.zones(year).count
    errors = np.where(estimates == count, 0, 100 * ratio(estimates - count, count, np.inf))
    untested = np.isnan(estimates)
    title = f"error in % of the counted {results.unit}"
    scale = diverging_scale(title, _ERROR_STEPS, "PuOr_r", "not tested" if untested.any() else None)
    return writer.write(
        map_of_zones(results.maps, year, errors, untested, scale),
        f"error{suffix(year)}",
        f"Error in {results.variable} by census unit{in_year(year)}",
        f"Estimated by {results.published} with each unit's count hidden",
        f"Orange units were given too large a share of the {results.variable}, and purple ones "
        "too small a share. The published grid itself was made with these counts.",
    )
