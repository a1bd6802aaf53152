"""The zones of a census, named and drawn on a raster, whose size is the same for any number."""

from dataclasses import dataclass

import numpy as np
import shapely
from rasterio import Affine
from rasterio.features import rasterize

from censusgrid.census.polygons import Polygons
from censusgrid.census.zones import YearCounts, Zones
from censusgrid.core.arrays import Bools, Floats, Ints, ratio
from censusgrid.core.grid import Frame
from censusgrid.report.results import CensusYear

OUTSIDE = -1


@dataclass(frozen=True)
class ZoneMap:
    names: list[str]
    count: Floats
    area: Floats
    labels: Ints
    """The zone under each pixel, or `OUTSIDE`."""

    @classmethod
    def of(cls, census: CensusYear, unit_labels: Ints) -> "ZoneMap":
        zones = census.counts.knowledge().training
        labels = grouped(unit_labels, zones.of_unit)
        return cls(_names(census.counts, zones), zones.count, zones.sums(census.unit_area), labels)

    def densities(self) -> Floats:
        return ratio(self.count, self.area)


def unit_labels(polygons: Polygons, frame: Frame) -> Ints:
    shapes = shapely.simplify(polygons.shapes, frame.size / 4, preserve_topology=False)
    # Units smaller than a pixel collapse, and a city of them would be a hole.
    shapes = np.where(shapely.is_empty(shapes), shapely.envelope(polygons.shapes), shapes)
    drawn = [pair for pair in zip(shapes, polygons.unit, strict=True) if not pair[0].is_empty]
    labels = np.full(frame.shape, OUTSIDE, np.int32)
    # The first pass closes the cracks that simplifying opens between neighbours.
    for touching in (True, False):
        rasterize(drawn, out=labels, transform=Affine(*frame.affine), all_touched=touching)
    return labels


def grouped(labels: Ints, group_of_label: Ints) -> Ints:
    return np.append(group_of_label, OUTSIDE).astype(np.int32)[labels]


def zone_name(level: str, member: str, remainder: bool) -> str:
    return "rest of " * int(remainder) + f"{level} {member}"


def borders(labels: Ints | Bools) -> Bools:
    """The pixels whose upper or left neighbour differs."""
    found = np.zeros(labels.shape, bool)
    found[1:] = labels[1:] != labels[:-1]
    found[:, 1:] |= labels[:, 1:] != labels[:, :-1]
    return found


def _names(census: YearCounts, zones: Zones) -> list[str]:
    """A zone is the finest known member around its units, or what is left of it."""
    _, first, units = np.unique(zones.of_unit, return_index=True, return_counts=True)
    names = [""] * len(zones)
    for tier, known in zip(census.hierarchy.tiers, census.counts, strict=True):
        member = tier.of_unit[first]
        partial = np.bincount(tier.of_unit)[member] > units
        for zone in np.flatnonzero(np.isfinite(known[member])):
            names[zone] = zone_name(tier.name, tier.ids[member[zone]], partial[zone])
    return names
