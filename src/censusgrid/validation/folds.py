"""Hide counts for validation: which zones are merged, and in which fold."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from censusgrid.census.polygons import Polygons
from censusgrid.census.zones import KnownCounts, YearCounts, Zones
from censusgrid.core.arrays import Floats, Ints, sum_by

MIN_ZONES = 12
_MAX_CLUSTER = 6


@dataclass(frozen=True)
class Folds:
    known_counts: KnownCounts
    group: Ints
    """Per training zone: the zones of one group are merged when their fold is hidden."""
    fold: Ints
    """Per training zone; -1 for one that is never hidden."""

    def known_without(self, fold: int) -> KnownCounts:
        training, control = self.known_counts.training, self.known_counts.control
        own = np.arange(len(training))
        hidden = training.merged(np.where(self.fold == fold, len(own) + self.group, own))
        units = np.flatnonzero(self.fold[training.of_unit] == fold)
        return KnownCounts(hidden, _joined(control, hidden), self.known_counts.centres, units)


def _joined(control: Zones, training: Zones) -> Zones:
    """Control zones, merged wherever their counts would tell how a training zone is split."""
    from scipy.sparse import coo_array, csgraph

    nodes = len(control) + len(training)
    ends = control.of_unit, len(control) + training.of_unit
    links = coo_array((np.ones(len(control.of_unit)), ends), shape=(nodes, nodes))
    return control.merged(csgraph.connected_components(links, directed=False)[1][: len(control)])


def assign_folds(
    years: Mapping[int, YearCounts], polygons: Mapping[int, Polygons], folds: int, seed: int
) -> dict[int, Folds]:
    """The year with the most zones draws the groups, and the same ground is hidden in all."""
    known = {year: census.known_counts() for year, census in years.items()}
    anchor = max(known, key=lambda year: (len(known[year].training), year))
    anchor_group = _groups(years[anchor], known[anchor], polygons[anchor], folds)
    groups = anchor_group.max() + 1
    # Groups that hide something are dealt first, so that every fold gets some.
    order = np.random.default_rng(seed).permutation(groups)
    order = order[np.argsort(np.bincount(anchor_group)[order] < 2, kind="stable")]
    fold_of_group = np.argsort(order) % folds

    result = {}
    for year, known_counts in known.items():
        under: Ints = np.arange(len(known_counts.centres))
        if polygons[year] is not polygons[anchor]:
            under = polygons[anchor].units_under(polygons[year])
        unit_group = np.where(under >= 0, anchor_group[known[anchor].training.of_unit[under]], -1)
        group = _largest_share(known_counts.training, unit_group, polygons[year].areas())
        shares_group = (group >= 0) & (np.bincount(group + 1)[group + 1] > 1)
        result[year] = Folds(known_counts, group, np.where(shares_group, fold_of_group[group], -1))
    return result


def _groups(census: YearCounts, known_counts: KnownCounts, polygons: Polygons, folds: int) -> Ints:
    """Per zone: its nearest parent, if there are enough parents; else a cluster of neighbours."""
    zones, area = known_counts.training, polygons.areas()
    if len(zones) < max(MIN_ZONES, 2 * folds):
        return np.arange(len(zones))
    for tier in reversed(census.hierarchy.tiers):
        _, group = np.unique(_largest_share(zones, tier.of_unit, area), return_inverse=True)
        sizes = np.bincount(group)
        if (sizes > 1).sum() >= 2 * folds and (sizes[group] > 1).mean() > 0.5:
            return group
    clusters = _clusters(
        known_counts.zone_centres(area), np.arange(len(zones)), len(zones) // folds
    )
    group = np.zeros(len(zones), int)
    for index, members in enumerate(clusters):
        group[members] = index
    return group


def _clusters(points: Floats, members: Ints, limit: int) -> list[Ints]:
    """Halve along the longer side until the parts are small."""
    if len(members) <= max(min(_MAX_CLUSTER, limit), 3):
        return [members]
    along = points[members, np.ptp(points[members], axis=0).argmax()]
    halves = np.array_split(members[np.argsort(along, kind="stable")], 2)
    return [cluster for half in halves for cluster in _clusters(points, half, limit)]


def _largest_share(zones: Zones, unit_label: Ints, unit_area: Floats) -> Ints:
    """Per zone, the label that most of its area has."""
    pairs, pair = np.unique(np.stack([zones.of_unit, unit_label]), axis=1, return_inverse=True)
    by_area = np.argsort(-sum_by(pair, unit_area), kind="stable")
    return pairs[1, by_area][np.unique(pairs[0, by_area], return_index=True)[1]]
