"""Where the city has built by a given year, and who lives there."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely
from scipy.special import expit

from censusgrid.demo.landscape import Landscape
from censusgrid.demo.lattice import SHAPE, Surface, X, Y, distance_to, touched_by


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
RESIDENTS = {2010: 3_600_000, 2020: 4_400_000}
RING_RADII = {2010: [3_000], 2020: [3_000, 8_500]}
EXIT_BEARINGS = [35, 150, 200, 265, 345]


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
