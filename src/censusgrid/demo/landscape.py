"""What does not change between censuses: the river, the hills and the nature of each place."""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from censusgrid.demo.lattice import Surface, X, Y, distance_to, noise, touched_by

# East, north, radius and height, in metres.
HILLS = [(5_000, 1_500, 1_500, 380), (-14_000, 6_500, 2_600, 330), (16_000, -6_000, 2_200, 260)]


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
