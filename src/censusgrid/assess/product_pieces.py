"""Share another product's raster out among the study's pieces, keeping its sums."""

import numpy as np
from rasterio.windows import Window

from censusgrid.assess.blurring import pixel_knots
from censusgrid.census.pieces import Land
from censusgrid.config.comparison import ComparedProduct
from censusgrid.core.arrays import Arrays, Floats, ratio
from censusgrid.core.ground import cell_areas
from censusgrid.core.store import subtotals
from censusgrid.core.threads import Lazy
from censusgrid.retrieve.rasters import Scene, open_scenes
from censusgrid.retrieve.regrid import totals


class _Footprint(Scene):
    """Has data wherever the file has pixels."""

    def read(self, window: Window) -> Floats:
        return np.zeros((window.height, window.width), np.float32)


def regrid_product(spec: ComparedProduct, land: Land) -> Lazy[int, Arrays]:
    """The store of a `Product`."""
    extent = land.grid.extent()
    scenes = open_scenes(spec, extent)
    pixel_metres = np.array([scenes[0].pixel_metres(extent)])

    def of_window(window: int) -> Arrays:
        pieces = land.pieces(window)
        frame, cell = pieces.frame, pieces.cell
        sums, with_data = totals(scenes, frame)
        known = with_data
        if spec.gaps == "empty" and with_data.ravel()[cell].min(initial=1) < 0.999:
            known = totals([_Footprint(**vars(scene)) for scene in scenes], frame)[1]
        with_data, known = ((share * cell_areas(frame)).ravel() for share in (with_data, known))

        # Where data and study both end within a cell, as on a coast, they are taken to overlap.
        spread_over = np.maximum(with_data, pieces.per_cell(pieces.area))
        count = ratio(np.nan_to_num(sums).ravel(), spread_over)[cell] * pieces.area
        known_share = ratio(known, pieces.per_cell(pieces.habitable)).clip(max=1)
        unknown = (1 - known_share[cell]) * pieces.habitable
        seen = ratio(with_data, spread_over)[cell] * pieces.area
        return {
            "count": count.astype(np.float32),
            "unknown": unknown.astype(np.float32),
            "pixel_metres": pixel_metres,
            "pixel_knots": pixel_knots(scenes[0], frame, pixel_metres[0]),
            **subtotals("units", pieces.unit, np.stack([count, unknown, seen], axis=1)),
        }

    return Lazy(of_window, land.grid.windows)
