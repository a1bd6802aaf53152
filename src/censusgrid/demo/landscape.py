"""The simulated city's land, its growth and its administrative maps.

Positions are metres from the corner of its lattice of 100 m cells.
"""

from dataclasses import dataclass
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import shapely
from exactextract import exact_extract
from exactextract.raster import NumPyRasterSource
from numpy.typing import NDArray
from rasterio.features import rasterize
from rasterio.transform import Affine
from scipy import ndimage
from scipy.cluster.vq import kmeans2
from scipy.special import expit

Surface = NDArray[np.float64]
Positions = NDArray[np.float64]
CRS = "EPSG:32650"
CENTRE = (668_000, 3_548_000)
CELL = 100
HALF_WIDTH, HALF_HEIGHT = 29_000, 15_000
SHAPE = (2 * HALF_HEIGHT // CELL, 2 * HALF_WIDTH // CELL)
LOCAL_TRANSFORM = Affine(CELL, 0, -HALF_WIDTH, 0, -CELL, HALF_HEIGHT)
TRANSFORM = Affine(CELL, 0, CENTRE[0] - HALF_WIDTH, 0, -CELL, CENTRE[1] + HALF_HEIGHT)
# A row and a column of cell centres, which broadcast to SHAPE.
X = (np.arange(SHAPE[1]) + 0.5)[np.newaxis, :] * CELL - HALF_WIDTH
Y = HALF_HEIGHT - (np.arange(SHAPE[0]) + 0.5)[:, np.newaxis] * CELL
# East, north, radius and height, in metres.
HILLS = [(5_000, 1_500, 1_500, 380), (-14_000, 6_500, 2_600, 330), (16_000, -6_000, 2_200, 260)]
RESIDENTS = {2010: 3_600_000, 2020: 4_400_000}
RING_RADII = {2010: [3_000], 2020: [3_000, 8_500]}
EXIT_BEARINGS = [35, 150, 200, 265, 345]
DISTRICTS = 11
SEMI_AXES = np.array([25_500, 10_000])


def blur(surface: Surface, metres: float) -> Surface:
    return ndimage.gaussian_filter(surface, metres / CELL, truncate=3)


def noise(rng: np.random.Generator, metres: float) -> Surface:
    """A smooth random surface with mean 0 and standard deviation 1."""
    surface = blur(rng.normal(size=SHAPE), metres)
    return (surface - surface.mean()) / surface.std()


def touched_by(geometries: list[shapely.Geometry]) -> NDArray[np.bool_]:
    return rasterize(geometries, SHAPE, transform=LOCAL_TRANSFORM, all_touched=True).astype(bool)


def distance_to(cells: NDArray[np.bool_]) -> Surface:
    return ndimage.distance_transform_edt(~cells, sampling=CELL)


def scatter(rng: np.random.Generator, weights: Surface, count: int) -> Positions:
    """Random positions, as many in each cell as its weight makes likely."""
    cells = rng.choice(weights.size, count, p=weights.ravel() / weights.sum())
    rows, columns = np.unravel_index(cells, SHAPE)
    centres = np.column_stack([X[0, columns], Y[rows, 0]])
    return centres + rng.uniform(-CELL / 2, CELL / 2, (count, 2))


@dataclass(frozen=True)
class Landscape:
    river: shapely.Geometry
    wet: NDArray[np.bool_]
    elevation: Surface
    appeal: Surface
    """Where builders go first."""
    villages: Surface
    factories: NDArray[np.bool_]
    parks: NDArray[np.bool_]
    crowding: Surface
    """People per built square metre, relative to the usual. No covariate shows it."""


def simulate_landscape(rng: np.random.Generator) -> Landscape:
    river = _river()
    wet = touched_by([river])
    return Landscape(
        river=river,
        wet=wet,
        elevation=_elevation(rng, wet),
        appeal=np.exp(0.25 * noise(rng, 900) + 0.22 * noise(rng, 220)),
        villages=np.clip(noise(rng, 130) + 0.3 * noise(rng, 1_500) - 1.25, 0, 0.7),
        factories=(noise(rng, 600) > 1.15) & (np.hypot(X, Y) > 4_000),
        parks=noise(rng, 260) > 1.75,
        crowding=np.exp(0.25 * noise(rng, 2_500) + 0.25 * noise(rng, 300)),
    )


def _river() -> shapely.Geometry:
    """A broad river that bends round the north-west of the old town, and a tributary."""
    east = np.linspace(-30_000, 30_000, 180)
    north = 9_500 * np.tanh((east + 6_500) / 8_000) + 900 * np.sin(east / 2_300)
    main = shapely.LineString(np.column_stack([east, north]))
    along = np.linspace(0, 1, 80)
    mouth = np.array([east[75], north[75]])
    course = mouth + np.outer(along, [15_000, -17_000])
    course[:, 0] += 800 * np.sin(14 * along)
    return shapely.union(main.buffer(520), shapely.LineString(course).buffer(70))


def _elevation(rng: np.random.Generator, wet: NDArray[np.bool_]) -> Surface:
    hills = np.sum(
        [
            height * np.exp(-(((X - east) / 1.5) ** 2 + (Y - north) ** 2) / radius**2)
            for east, north, radius, height in HILLS
        ],
        axis=0,
    )
    relief = (20 + hills) * np.exp(0.2 * noise(rng, 700) + 0.08 * noise(rng, 200))
    return 5 + relief * np.tanh(distance_to(wet) / 1_500)


class Centre(NamedTuple):
    east: float
    north: float
    reach: float
    strength: float


CENTRES = {
    2010: [
        Centre(0, 0, 4_000, 1.0),
        Centre(4_500, -7_000, 1_700, 0.5),
        Centre(-9_500, 1_500, 1_500, 0.45),
        Centre(20_000, 1_500, 1_200, 0.45),
    ],
    2020: [
        Centre(0, 0, 4_500, 0.95),
        Centre(4_500, -7_000, 2_300, 0.55),
        Centre(-9_500, 1_500, 1_900, 0.5),
        Centre(20_000, 1_500, 1_500, 0.5),
        Centre(11_500, 3_500, 1_700, 0.55),
        Centre(-19_500, -2_000, 1_500, 0.6),
        Centre(-5_500, -7_000, 1_400, 0.45),
    ],
}


@dataclass(frozen=True)
class Settlement:
    highways: list[shapely.Geometry]
    urbanity: Surface
    """About 1 in the old town and 0 in open country."""
    built: Surface
    """The share of each cell under roofs."""
    storeys: Surface
    people: Surface


def simulate_settlement(rng: np.random.Generator, land: Landscape, year: int) -> Settlement:
    highways = _highways(year)
    access = np.exp(-distance_to(touched_by(highways)) / 450)
    pull = np.sum(
        [
            centre.strength * np.exp(-np.hypot(X - centre.east, Y - centre.north) / centre.reach)
            for centre in CENTRES[year]
        ],
        axis=0,
    )
    urbanity = (pull * (1 + 0.35 * access) + 0.06 * access) * land.appeal
    buildable = expit((75 - land.elevation) / 10) * ~land.wet * ~land.parks
    built = 0.6 * np.maximum(expit((urbanity - 0.22) / 0.035), land.villages) * buildable
    built[built < 0.02] = 0

    storeys = 1 + 7 * np.minimum(urbanity, 1.2)
    lived_in = np.where(land.factories & (urbanity > 0.15), 0.12, 1)
    people = built * storeys * lived_in * land.crowding * rng.gamma(9, size=SHAPE)
    return Settlement(highways, urbanity, built, storeys, people * RESIDENTS[year] / people.sum())


def _highways(year: int) -> list[shapely.Geometry]:
    """Ring roads, and gently bent spokes to each sub-centre and out of town."""
    bearings = np.radians(EXIT_BEARINGS)
    ends = [(centre.east, centre.north) for centre in CENTRES[year][1:]]
    ends += zip(28_000 * np.cos(bearings), 14_000 * np.sin(bearings), strict=True)
    along = np.linspace(0, 1, 40)
    bend = 0.035 * np.sin(2 * np.pi * along)
    spokes = [
        shapely.LineString(np.outer(along, [east, north]) + np.outer(bend, [-north, east]))
        for east, north in ends
    ]
    return spokes + [shapely.Point(0, 0).buffer(radius).boundary for radius in RING_RADII[year]]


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
