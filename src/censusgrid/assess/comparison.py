"""All that is found about one product in one year, with notes on what could not be compared."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from censusgrid.assess.against_product import Contest, contest_held_out, contest_references
from censusgrid.assess.against_reference import GridFiles
from censusgrid.assess.agreement import Agreement, write_differences
from censusgrid.assess.folds import Folds
from censusgrid.assess.product import Product
from censusgrid.assess.score import Score
from censusgrid.census.zones import Zones
from censusgrid.config.assessment import Reference
from censusgrid.config.training_grid import TrainingGrid

_NOTICEABLE = 0.001
_OTHER_UNIT = 2


@dataclass(frozen=True)
class Ours:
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
class Comparison:
    product: str
    product_year: int | None
    method: str
    year: int
    contests: list[Contest]
    agreements: list[Agreement]


def compare(
    name: str,
    product_year: int | None,
    product: Product,
    ours: Ours,
    references: Mapping[str, Reference],
    differences: Path,
    tags: Mapping[str, object],
    threads: int = 1,
) -> tuple[Comparison, list[str]]:
    method, year, kept = next(iter(ours.grids)), ours.year, ours.kept
    tags = {"method": method, "year": year, "product": name, **tags}
    agreements = write_differences(product, kept, ours.grids[method], differences, tags, threads)
    held_out = [each for each in ours.scores if each.protocol == "held_out"]
    contests = []
    if ours.folds and held_out:
        contests = contest_held_out(product, ours.folds, held_out, threads)
    notes = [*_year_notes(product_year, year), *_coverage_notes(product, kept)]
    if (kind := tags.get("counts", "census")) == "census":
        notes += _held_out_notes(method, ours, held_out, contests)
    else:
        notes.append(f"not scored on the census, since the counts of {year} are {kind}")

    contests += contest_references(
        product, kept, references, year, ours.grids, differences.parent, threads, ours.training_grid
    )
    scored_on = {each.ours.against for each in contests if each.ours.protocol == "reference"}
    if any(each.blurred for each in contests):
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
    return Comparison(name, product_year, method, year, contests, agreements), notes


def _year_notes(product_year: int | None, year: int) -> Iterator[str]:
    if year and product_year is None:
        yield f"its file names no year, and is taken to describe {year}"
    elif year and product_year != year:
        yield f"it is of {product_year}, so change since then counts as its error"


def _coverage_notes(product: Product, kept: Zones) -> Iterator[str]:
    land, covered = product.land, product.covers(kept)
    unknown = product.unit_unknown.sum() / (land.unit_habitable.sum() or 1)
    without_data = 1 - product.unit_with_data.sum() / land.unit_area.sum()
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
    method: str, ours: Ours, held_out: Sequence[Score], contests: Sequence[Contest]
) -> Iterator[str]:
    if ours.folds and not held_out:
        yield "not scored on the census, since too few units have counts that could be hidden"
    elif method not in {each.method for each in held_out}:
        yield f"not scored on the census beside {method}, since that is not validated"
    elif not contests:
        yield "not scored on the census, since it covers no two zones that were hidden together"
    elif (used := contests[0].ours.measures["n"]) < (hidden := held_out[0].measures["n"]):
        yield f"both sides are scored on {used:,} of the {hidden:,} hidden zones"
