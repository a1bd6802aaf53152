"""How far the published grid and another product differ, cell by cell."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from censusgrid.assess.against_grid import whole_cells
from censusgrid.assess.product import Product
from censusgrid.census.zones import Zones
from censusgrid.core.arrays import Floats, ratio
from censusgrid.core.cog import remove_outdated, writing_cog
from censusgrid.core.files import put_in_place, scratch_beside
from censusgrid.core.geotiff import read_frame, write_frame
from censusgrid.core.scores import Errors
from censusgrid.core.threads import Lazy

BANDS = ["difference", "pct_difference", "difference_rescaled"]


@dataclass(frozen=True)
class Agreement:
    resolution: int
    rescaled: bool
    grid_total: float
    product_total: float
    measures: dict[str, float]
    """With the product in the place of the truth."""


def write_differences(
    product: Product,
    kept: Zones,
    grids: Mapping[int, str | Path],
    folder: Path,
    tags: Mapping[str, object],
    threads: int = 1,
) -> list[Agreement]:
    """A raster in `folder` for each resolution at which some cell can be compared."""
    land, grid, sizes = product.land, product.land.grid, product.sizes
    versions = [product.as_published(kept), product.rescaled(kept)]

    def of_window(window: int) -> dict[int, list[Floats]]:
        theirs, cells = [each.cells(window) for each in versions], {}
        for size in sizes:
            pieces = land.pieces(window, size)
            ours = read_frame(grids[size], pieces.frame, [1])[0]
            cells[size] = [np.where(whole_cells(pieces), ours, np.nan), *(e[size] for e in theirs)]
        return cells

    errors: dict[tuple[int, bool], Errors] = defaultdict(Errors)
    totals: dict[tuple[int, bool], Floats] = defaultdict(lambda: np.zeros(2))
    paths = {size: folder / f"{size}m.tif" for size in sizes}
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as files, ExitStack() as writers:
        drafts = {size: files.enter_context(scratch_beside(paths[size], "draft")) for size in sizes}
        rasters = {
            size: writers.enter_context(writing_cog(draft, grid, size, BANDS, tags, threads))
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
        writers.close()

        found = [
            Agreement(*key, float(sums[0]), float(sums[1]), errors[key].measures())
            for key, sums in totals.items()
        ]
        found = [each for each in found if each.measures["n"]]
        remove_outdated(folder)
        for size in {each.resolution for each in found}:
            put_in_place(drafts[size], paths[size])
    return found
