"""The 100 m cells on which the city is simulated. Positions are metres from its centre."""

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.features import rasterize
from rasterio.transform import Affine
from scipy import ndimage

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
