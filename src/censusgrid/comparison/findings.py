"""All that is found about one product in one year: how it scores, and where it differs."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from censusgrid.census.zones import Zones
from censusgrid.comparison.product import (
    Product,
    ScorePair,
    pair_on_hidden_zones,
    pair_on_references,
)
from censusgrid.config.assessment import Reference
from censusgrid.config.methods import TrainingGrid
from censusgrid.core.arrays import Floats, ratio
from censusgrid.core.files import replacing
from censusgrid.core.scores import Errors, Score
from censusgrid.core.threads import Lazy
from censusgrid.io.cog import remove_outdated, writing_cog
from censusgrid.io.csv_files import Table, rounded
from censusgrid.io.geotiff import read_frame, write_frame
from censusgrid.validation.against_reference import GridFiles, whole_cells
from censusgrid.validation.folds import Folds

_NOTICEABLE = 0.001
_OTHER_UNIT = 2
BANDS = ["difference", "pct_difference", "difference_rescaled"]
_MEASURES = ["mae", "rmse", "pct_rmse", "r", "r2", "pct_misplaced"]
_HIGHER_IS_BETTER = {"r", "r2"}
_LABELS = ["product", "product_year", "method", "year", "resolution"]


@dataclass(frozen=True)
class StudyYear:
    """What the study made for one year."""

    year: int
    kept: Zones
    """The counts that its grids keep."""
    grids: GridFiles
    """The published method's first."""
    folds: Folds | None
    scores: Sequence[Score]
    """Those on the census, of the validated methods."""
    training_grid: TrainingGrid | None = None
    """The year's, if any of the methods learned from one."""


@dataclass(frozen=True)
class Agreement:
    resolution: int
    rescaled: bool
    grid_total: float
    product_total: float
    measures: dict[str, float]
    """With the product in the place of the truth."""


@dataclass(frozen=True)
class Comparison:
    product: str
    product_year: int | None
    method: str
    year: int
    pairs: list[ScorePair]
    agreements: list[Agreement]


def compare(
    name: str,
    product_year: int | None,
    product: Product,
    study: StudyYear,
    references: Mapping[str, Reference],
    differences: Path,
    tags: Mapping[str, object],
    threads: int = 1,
) -> tuple[Comparison, list[str]]:
    method, year, kept = next(iter(study.grids)), study.year, study.kept
    tags = {"method": method, "year": year, "product": name, **tags}
    agreements = write_differences(product, kept, study.grids[method], differences, tags, threads)
    held_out = [each for each in study.scores if each.protocol == "held_out"]
    pairs = []
    if study.folds and held_out:
        pairs = pair_on_hidden_zones(product, study.folds, held_out, threads)
    notes = [*_year_notes(product_year, year), *_coverage_notes(product, kept)]
    if (kind := tags.get("counts", "census")) == "census":
        notes += _held_out_notes(method, study, held_out, pairs)
    else:
        notes.append(f"not scored on the census, since the counts of {year} are {kind}")

    pairs += pair_on_references(
        product,
        kept,
        references,
        year,
        study.grids,
        differences.parent,
        threads,
        study.training_grid,
    )
    scored_on = {each.of_method.against for each in pairs if each.of_method.protocol == "reference"}
    if any(each.blurred for each in pairs):
        notes.append(
            "its pixels are not the grid's cells, which blurs it. The rows `reference_blurred` "
            "put our grid through the same pixels"
        )
    if not product.sizes:
        notes.append(
            f"not compared cell by cell, since its cells of {product.pixel_metres:,.0f} m are "
            "coarser than any grid. Add such a size to `grid.resolutions`"
        )
    elif not agreements:
        notes.append("not compared cell by cell, since it covers no whole cell of the study")
    notes += [
        f"not scored against {each}, since the two share no unit or cell of a usable size"
        for each in references
        if each not in scored_on
    ]
    return Comparison(name, product_year, method, year, pairs, agreements), notes


def comparison(comparisons: Iterable[Comparison]) -> Table:
    figures = ["of_product", "of_method", "improvement", "pct_improvement"]
    yield [*_LABELS, "protocol", "against", "unit_km2", "n", "measure", *figures]
    for each in comparisons:
        for pair in each.pairs:
            ours = pair.of_method
            labels = [each.product, each.product_year, ours.method, ours.year, ours.resolution]
            labels += ["reference_blurred" if pair.blurred else ours.protocol, ours.against]
            for measure in _MEASURES:
                gain = _gain(measure, pair.of_product[measure], ours.measures[measure])
                units = rounded(ours.unit_km2), ours.measures["n"]
                yield [*labels, *units, measure, *map(rounded, gain)]


def agreement(comparisons: Iterable[Comparison]) -> Table:
    yield [*_LABELS, "rescaled", "grid_total", "product_total", "n", *_MEASURES]
    for each in comparisons:
        for row in each.agreements:
            labels = [each.product, each.product_year, each.method, each.year, row.resolution]
            measures = (rounded(row.measures[name]) for name in ["n", *_MEASURES])
            totals = round(row.grid_total, 3), round(row.product_total, 3)
            yield [*labels, row.rescaled, *totals, *measures]


def write_differences(
    product: Product,
    kept: Zones,
    grids: Mapping[int, str | Path],
    folder: Path,
    tags: Mapping[str, object],
    threads: int = 1,
) -> list[Agreement]:
    """A raster in `folder` for each resolution at which some cell can be compared."""
    partition, grid, sizes = product.partition, product.partition.grid, product.sizes
    versions = [product.as_published(kept), product.rescaled(kept)]

    def of_window(window: int) -> dict[int, list[Floats]]:
        theirs, cells = [each.cells(window) for each in versions], {}
        for size in sizes:
            pieces = partition.pieces(window, size)
            ours = read_frame(grids[size], pieces.frame, [1])[0]
            cells[size] = [np.where(whole_cells(pieces), ours, np.nan), *(e[size] for e in theirs)]
        return cells

    errors: dict[tuple[int, bool], Errors] = defaultdict(Errors)
    totals: dict[tuple[int, bool], Floats] = defaultdict(lambda: np.zeros(2))
    folder.mkdir(parents=True, exist_ok=True)
    paths = {size: folder / f"{size}m.tif" for size in sizes}
    with ExitStack() as stack:
        drafts = {size: stack.enter_context(replacing(path)) for size, path in paths.items()}
        rasters = {
            size: stack.enter_context(writing_cog(draft, grid, size, BANDS, tags, threads))
            for size, draft in drafts.items()
        }
        for window, cells in Lazy(of_window, grid.windows if sizes else []).stream(threads):
            for size, (ours, published, rescaled) in cells.items():
                percent = ratio(100 * (ours - published), published, otherwise=np.nan)
                # A product's tiniest values would take a percentage beyond float32.
                bands = np.stack([ours - published, percent.clip(max=1e30), ours - rescaled])
                write_frame(rasters[size], grid.frame(window, size), bands)
                for is_rescaled, theirs in ((False, published), (True, rescaled)):
                    pair = np.stack([ours, theirs])[:, np.isfinite(ours + theirs)]
                    errors[size, is_rescaled].add(*pair)
                    totals[size, is_rescaled] += pair.sum(axis=1)

    found = [
        Agreement(*key, float(sums[0]), float(sums[1]), measures)
        for key, sums in totals.items()
        if (measures := errors[key].measures())["n"]
    ]
    remove_outdated(folder, [paths[each.resolution] for each in found])
    return found


def _year_notes(product_year: int | None, year: int) -> Iterator[str]:
    if year and product_year is None:
        yield f"its file names no year, and is taken to describe {year}"
    elif year and product_year != year:
        yield f"it is of {product_year}, so change since then counts as its error"


def _coverage_notes(product: Product, kept: Zones) -> Iterator[str]:
    partition, covered = product.partition, product.covers(kept)
    unknown = product.unit_unknown.sum() / (partition.unit_habitable.sum() or 1)
    without_data = 1 - product.unit_with_data.sum() / partition.unit_area.sum()
    if unknown > _NOTICEABLE:
        yield (
            f"it is unknown on {100 * unknown:.3g} % of the habitable land, which is left out. "
            "Nodata that stands for nobody needs `gaps: empty`"
        )
    elif without_data > _NOTICEABLE:
        yield f"it has no data on {100 * without_data:.3g} % of the land, which counts as empty"
    if not covered.all():
        yield f"it covers only {covered.sum():,} of the {len(kept):,} zones of the census"
    theirs, census = kept.sums(product.unit_count)[covered], kept.count[covered]
    if empty := ((theirs == 0) & (census > 0)).sum():
        yield f"it has nobody in {empty:,} inhabited zones, which are spread by area when rescaled"
    if census.any() and not 1 / _OTHER_UNIT < (factor := theirs.sum() / census.sum()) < _OTHER_UNIT:
        yield f"its total is {factor:.3g} times the census. Is it a count per cell, in this unit?"


def _held_out_notes(
    method: str, study: StudyYear, held_out: Sequence[Score], pairs: Sequence[ScorePair]
) -> Iterator[str]:
    if study.folds and not held_out:
        yield "not scored on the census, since too few units have counts that could be hidden"
    elif method not in {each.method for each in held_out}:
        yield f"not scored on the census beside {method}, since that is not validated"
    elif not pairs:
        yield "not scored on the census, since it covers no two zones that were hidden together"
    elif (used := pairs[0].of_method.measures["n"]) < (hidden := held_out[0].measures["n"]):
        yield f"both sides are scored on {used:,} of the {hidden:,} hidden zones"


def _gain(measure: str, theirs: float, ours: float) -> tuple[float, ...]:
    if measure in _HIGHER_IS_BETTER:
        return theirs, ours, ours - theirs, math.nan
    return theirs, ours, theirs - ours, 100 * (1 - ours / theirs) if theirs > 0 else math.nan
