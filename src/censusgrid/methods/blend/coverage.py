"""Where a covariate is missing: in its gaps, and where it holds far too little for the people."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from censusgrid.core.arrays import Floats, Ints, ratio, sum_by
from censusgrid.covariates.stack import Layer
from censusgrid.methods.blend.inputs import quantile
from censusgrid.methods.blend.sample import Survey
from censusgrid.methods.task import Evidence

# A covariate is patchy, and a set of missing ones gets a model, from this share of the people.
_NOTABLE = 0.03
# A raster that states its zeros may count only some kinds of home, and is believed for longer.
_NOTABLE_DESPITE_ZEROS = 0.2
_MOSTLY_MISSING = 0.15
_USUAL_QUANTILE, _HIGH_QUANTILE, _MARGIN = 0.6, 0.85, 0.7
_SLOPES = 0, 0.25, 0.5, 0.75, 1
_MOST_MODELS = 4

Lacking = frozenset[str]
"""Covariates that a model does without."""


def covariate_of(layer: str) -> str:
    return layer.partition(".")[0]


def completeness(amounts: Floats, count: Floats, area: Floats) -> Floats:
    """Per zone, from 0 to 1, of a count covariate that has these means by layer and zone.

    Each layer is held against what well-mapped zones of the same density have. Towers lack
    footprints but not volume, so only a zone that falls short in every layer counts as unmapped.
    """
    density, found = ratio(count, area), np.where(count > 0, 0.0, 1.0)
    for means in amounts:
        # Neither unmapped zones nor industrial ones should say what is usual.
        weight = np.minimum(ratio(means * area, means @ area), count / count.sum())
        if (usual := weight > 0).any():
            slope, level = _upper_line(np.log(density[usual]), np.log(means[usual]), weight[usual])
            found = np.maximum(found, ratio(means, np.exp(level) * density**slope))
    return np.minimum(found, 1)


def _upper_line(x: Floats, y: Floats, weight: Floats) -> tuple[float, float]:
    """The slope of a quantile regression, and a level that well-mapped zones seldom fall below.

    How they scatter is read from above the line, where no zone is unmapped.
    """
    fits = []
    for slope in _SLOPES:
        level = quantile(y - slope * x, weight, _USUAL_QUANTILE)
        above = y - slope * x - level
        fits.append((weight @ (above * (_USUAL_QUANTILE - (above < 0))), slope, level))
    _, slope, level = min(fits)
    return slope, level - _MARGIN * (quantile(y - slope * x, weight, _HIGH_QUANTILE) - level)


def _patchy(evidence: Evidence, survey: Survey, layers: Sequence[Layer]) -> dict[str, Floats]:
    """The trust in each covariate that is missing where a notable share of the people live."""
    zones, patchy = evidence.known_counts.training, {}
    area, inside = zones.sums(evidence.partition.unit_habitable), survey.zone_of_block >= 0
    zone = survey.zone_of_block[inside]
    people = ratio(zones.count, np.bincount(zone, minlength=len(zones)))[zone]
    covariates = np.array([covariate_of(layer.name) for layer in layers])
    for name in dict.fromkeys(covariates.tolist()):
        own = np.flatnonzero(covariates == name).tolist()
        first, trust, notable = layers[own[0]], np.ones(len(inside), np.float32), _NOTABLE
        if (gaps := evidence.covariates.gaps(first.name)) is not None:
            trust[gaps] = 0
        if first.nature == "count" and people.any():
            means = survey.zone_means[own] + [[layers[at].minimum] for at in own]
            # Where half of the buildings are mapped, those are seldom a fair half.
            trust[inside] *= completeness(means, zones.count, area)[zone] ** 2
            if first.source_metres and not first.gap_share:
                notable = _NOTABLE_DESPITE_ZEROS
        if people[trust[inside] < _MOSTLY_MISSING].sum() > notable * people.sum():
            patchy[name] = trust
    return patchy


@dataclass(frozen=True)
class Coverage:
    """One year's patchy covariates."""

    trust: Mapping[str, Floats]
    """By covariate and block: how far it is there, from 0 to 1."""

    @classmethod
    def of_years(
        cls, years: Mapping[int, Evidence], surveys: Mapping[int, Survey], names: Sequence[str]
    ) -> dict[int, Self]:
        """Years with the same layers share their trust, so that their maps have one shape."""
        layers = {year: [years[year].covariates.layers[name] for name in names] for year in years}
        found = {year: _patchy(years[year], surveys[year], layers[year]) for year in years}
        position = {covariate_of(name): at for at, name in enumerate(names)}

        def of_year(year: int) -> dict[str, Floats]:
            trust = {}
            for name, at in position.items():
                alike = [found[other] for other in years if layers[other][at] == layers[year][at]]
                if maps := [each[name] for each in alike if name in each]:
                    trust[name] = np.mean(maps, axis=0)
            return trust

        return {year: cls(of_year(year)) for year in years}

    def presence(self, lacking: Lacking, blocks: Ints) -> Floats:
        """How far all the other covariates are there."""
        others = (trust[blocks] for name, trust in self.trust.items() if name not in lacking)
        return math.prod(others, start=np.ones(len(blocks), np.float32))

    def shares(self, models: Sequence[Lacking], blocks: Ints) -> list[Floats]:
        """Per model and block. Each takes what it can of what those before it have left."""
        shares: list[Floats] = []
        left: Floats = np.ones(len(blocks), np.float32)
        for lacking in models:
            shares.append(left * self.presence(lacking, blocks))
            left = left - shares[-1]
        return shares

    def missing_sets(self, blocks: Ints, people: Floats) -> dict[Lacking, float]:
        """The sets of covariates that are missing together, with their shares of the people."""
        if not self.trust:
            return {}
        missing = np.array([trust[blocks] < 0.5 for trust in self.trust.values()])
        patterns, pattern = np.unique(missing, axis=1, return_inverse=True)
        shares, names = ratio(sum_by(pattern, people), people.sum()), np.array(list(self.trust))
        return {
            frozenset(names[chosen].tolist()): share
            for chosen, share in zip(patterns.T, shares.tolist(), strict=True)
        }


def worth_a_model(
    missing_sets: Sequence[Mapping[Lacking, float]], patchy: Lacking
) -> list[Lacking]:
    """The commonest sets of any year, smallest first. The last model lacks all that is `patchy`."""
    ranked = sorted((each for year in missing_sets for each in year.items()), key=lambda s: -s[1])
    common = list(dict.fromkeys(lacking for lacking, share in ranked if share > _NOTABLE))
    return sorted({*common[: _MOST_MODELS - 1], patchy}, key=lambda each: (len(each), sorted(each)))
