"""One census's administrative map: streets, grouped into districts, with their counts."""

import geopandas as gpd
import numpy as np
import shapely
from exactextract import exact_extract
from exactextract.raster import NumPyRasterSource
from scipy.cluster.vq import kmeans2

from censusgrid.demo.lattice import HALF_HEIGHT, HALF_WIDTH, Positions, Surface, X, Y, scatter

DISTRICTS = 11
SEMI_AXES = np.array([25_500, 10_000])


def simulate_streets(rng: np.random.Generator, people: Surface, count: int) -> gpd.GeoDataFrame:
    """Columns `district` and `street`, numbered from 1 (streets per district), and `people`."""
    seats = _seats(rng, count)
    _, districts = kmeans2(seats, DISTRICTS, minit="points", rng=rng)
    streets = gpd.GeoDataFrame({"district": districts + 1}, geometry=_territories(seats))
    streets = streets.sort_values("district", kind="stable", ignore_index=True)
    streets["street"] = streets.groupby("district").cumcount() + 1
    raster = NumPyRasterSource(people, -HALF_WIDTH, -HALF_HEIGHT, HALF_WIDTH, HALF_HEIGHT)
    sums = exact_extract(raster, list(streets.iterfeatures()), "sum", output="pandas")["sum"]
    streets["people"] = sums.round().astype(int)
    return streets


def with_sexes(rng: np.random.Generator, streets: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """Further columns `female` and `male`. Women are the majority in the centre."""
    share = 0.46 + 0.07 * np.exp(-streets.centroid.distance(shapely.Point(0, 0)) / 8_000)
    female = rng.binomial(streets["people"], share + rng.normal(0, 0.01, len(streets)))
    return streets.assign(female=female, male=streets["people"] - female)


def _seats(rng: np.random.Generator, count: int) -> Positions:
    """Evenly spaced points in an ellipse, closer together toward its centre."""
    inside = np.hypot(X / SEMI_AXES[0], Y / SEMI_AXES[1]) < 0.98
    weights = inside * (0.012 + np.exp(-np.hypot(X, Y) / 2_200))
    seats, _ = kmeans2(scatter(rng, weights, 5_000), count, minit="points", rng=rng)
    return seats


def _territories(seats: Positions) -> list[shapely.Geometry]:
    """The land nearest to each seat, with winding borders.

    Borders are bent as lines and only then closed into polygons, so neighbours share every vertex.
    """
    ellipse = shapely.transform(shapely.Point(0, 0).buffer(1, 64), lambda xy: xy * SEMI_AXES)
    edges = shapely.voronoi_polygons(shapely.multipoints(seats), extend_to=ellipse, only_edges=True)
    borders = shapely.segmentize(shapely.union(edges, ellipse.exterior), 150)
    faces = shapely.get_parts(shapely.polygonize([shapely.transform(borders, _bend)]))
    return [faces[shapely.contains_xy(faces, *seat)][0] for seat in _bend(seats)]


def _bend(positions: Positions) -> Positions:
    """Distort the plane without folding it: each step slides whole rows or columns."""
    east, north = positions.T
    north = north * (1 + 0.16 * np.cos(east / 3_100 - 0.4) + 0.07 * np.sin(east / 1_300))
    for wavelength, amplitude in [(17_000, 900), (4_700, 230), (1_300, 55)]:
        east = east + amplitude * np.sin(2 * np.pi * north / wavelength)
        north = north + amplitude * np.sin(2 * np.pi * east / wavelength)
    return np.column_stack([east, north])
