"""Fit one `blend` for all years of a study, and apply it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from censusgrid.core.arrays import Arrays, Bools, Floats, Ints, ratio, sum_by
from censusgrid.core.scores import r_squared
from censusgrid.covariates.stack import Blocks, Layer, shared_layers
from censusgrid.kriging.residuals import RatioField
from censusgrid.methods.blend.coverage import Coverage, Lacking, covariate_of, worth_a_model
from censusgrid.methods.blend.inputs import Inputs, Reader, Scaler
from censusgrid.methods.blend.members import Candidate, fit_candidates, judge, weigh
from censusgrid.methods.blend.sample import (
    Drawn,
    Sample,
    Survey,
    draw,
    in_patches,
    nearly_empty,
    relevance,
    zone_weights,
)
from censusgrid.methods.findings import Diagnosis, Findings, Importance, percentages, rise_in_loss
from censusgrid.methods.task import Evidence, Fit, Task

_LEARNED_YEARS, _LEARNED_ZONES = 3, 640
# A zone's say falls with this power of how far the layers cover it.
_DOUBT_EXPONENT = 3
_LEAST_SAY, _LEAST_SAY_IN_FIELD = 0.01, 0.3
_CAUTION_WHERE_UNMAPPED = 0.7
_BLOCK_CELLS = 4096
_IMPORTANCE_CELLS, _IMPORTANCE_ZONES = 3000, 60


@dataclass(frozen=True)
class Mixture:
    scaler: Scaler
    relevance: Floats
    candidates: Mapping[str, Candidate]
    weights: Floats

    def density(self, features: Floats, cells: Ints) -> Floats:
        """In blocks that fit the processor's cache."""
        density = np.empty(len(cells), np.float32)
        for start in range(0, len(density), _BLOCK_CELLS):
            block = slice(start, start + _BLOCK_CELLS)
            inputs = self.scaler.apply(features.take(cells[block], axis=-1)).weighted(
                self.relevance
            )
            density[block] = self.of_inputs(inputs)
        return density

    def of_inputs(self, inputs: Inputs) -> Floats:
        weighted = zip(self.weights.tolist(), self.candidates.values(), strict=True)
        return np.sum(
            [weight * each.density(inputs) for weight, each in weighted if weight], axis=0
        )


class Even:
    """With nothing to learn from, the field alone shapes the map."""

    def density(self, features: Floats, cells: Ints) -> Floats:
        return np.ones(len(cells), np.float32)


@dataclass(frozen=True)
class BlendModel:
    """All years share everything but the `coverage`, and no prediction reads a count."""

    reader: Reader
    mixtures: Mapping[Lacking, tuple[Mixture | Even, RatioField]]
    coverage: Coverage

    def predict(self, evidence: Evidence, window: int) -> Arrays:
        pieces = evidence.partition.pieces(window)
        features = self.reader.read(evidence.covariates, pieces.frame, pieces.cell)
        blocks = Blocks(evidence.partition.grid.extent()).of(pieces.frame).take(pieces.cell)
        shares = self.coverage.shares(list(self.mixtures), blocks)
        unkriged, density = np.zeros((2, len(blocks)), np.float32)
        for share, (mixture, field) in zip(shares, self.mixtures.values(), strict=True):
            used = np.flatnonzero(share * pieces.habitable)
            part = mixture.density(features, used) * share[used] * field.level
            unkriged[used] += part
            density[used] += part * field.factor(pieces)[used]
        return {"density": density, "unkriged": unkriged}


@dataclass(frozen=True)
class LearnedYear:
    drawn: Drawn
    blocks: Ints
    """Of the drawn cells."""
    coverage: Coverage
    count: Floats
    """Per zone, as is all that follows."""
    area: Floats
    centres: Floats
    learned: Bools

    def missing_sets(self) -> dict[Lacking, float]:
        people = self.count[self.drawn.zone] * self.drawn.share
        return self.coverage.missing_sets(self.blocks, people)

    def say(self, lacking: Lacking) -> Floats:
        """How far each zone can teach the mixture that does without these covariates."""
        presence = self.coverage.presence(lacking, self.blocks) * self.drawn.share
        return sum_by(self.drawn.zone, presence, len(self.count)) ** _DOUBT_EXPONENT

    def teaching(self, lacking: Lacking) -> Bools:
        return self.learned & (self.say(lacking) > _LEAST_SAY)

    def sample(self, lacking: Lacking, scaler: Scaler) -> Sample:
        zones, drawn = self.teaching(lacking), self.drawn
        cells, count, area = np.flatnonzero(zones[drawn.zone]), self.count[zones], self.area[zones]
        lived = count > 0
        typical = np.exp(np.average(np.log(count[lived] / area[lived]), weights=count[lived]))
        return Sample(
            scaler.apply(drawn.features.take(cells, axis=-1)),
            drawn.share[cells].astype(np.float32),
            np.bincount(drawn.zone, minlength=len(zones))[zones],
            (count / area / typical).astype(np.float32),
            (nearly_empty(count) / area / typical).astype(np.float32),
            zone_weights(count) * self.say(lacking)[zones],
            self.centres[zones],
        )


def fit(task: Task) -> Fit:
    names = shared_layers([evidence.covariates for evidence in task.years.values()])
    if not any(evidence.partition.unit_habitable.any() for evidence in task.years.values()):
        names = []
    layers = [task.years[max(task.years)].covariates.layers[name] for name in names]
    reader, coverages, years = _gather(task, layers)
    patchy = frozenset(name for each in coverages.values() for name in each.trust)
    mixtures: dict[Lacking, tuple[Mixture | Even, RatioField]] = {}
    diagnosis = replace(Diagnosis.unlearned(0), years=list(task.years))
    for lacking in worth_a_model([year.missing_sets() for year in years], patchy):
        taught = [
            year for year in years if np.count_nonzero(year.count[year.teaching(lacking)]) > 1
        ]
        mixture, samples = _fit_mixture(task, layers, taught, lacking)
        if isinstance(mixture, Mixture) and not mixtures:
            diagnosis = _diagnosis(task, names, mixture, samples, taught[-1], lacking)
        if isinstance(mixture, Mixture) or lacking == patchy:
            mixtures[lacking] = mixture, _fit_field(mixture, years, lacking)
    return Fit(
        {year: BlendModel(reader, mixtures, coverages[year]) for year in task.years},
        Findings(task.resolution, [diagnosis]),
    )


def _gather(
    task: Task, layers: Sequence[Layer]
) -> tuple[Reader, dict[int, Coverage], list[LearnedYear]]:
    """Survey every year, and draw the cells of a few that span the study."""
    names, seed, threads = [layer.name for layer in layers], task.seed, task.threads
    surveys = {year: Survey.of(each, names, seed, threads) for year, each in task.years.items()}
    values = np.hstack([survey.values for survey in surveys.values()])
    reader = Reader.of(layers, values, np.hstack([survey.weight for survey in surveys.values()]))
    coverages, years = Coverage.of_years(task.years, surveys, names), []
    spaced = np.linspace(0, len(task.years) - 1, _LEARNED_YEARS).round().astype(int)
    for year in np.unique(np.sort(list(task.years))[spaced]).tolist():
        evidence = task.years[year]
        partition, known = evidence.partition, evidence.known_counts
        area = known.training.sums(partition.unit_habitable)
        centres = known.zone_centres(partition.unit_area)
        learned = in_patches(centres, area > 0, _LEARNED_ZONES, np.random.default_rng(0))
        drawn = draw(evidence, surveys[year], reader, learned, seed, threads)
        blocks, count = Blocks(partition.grid.extent()).at(*drawn.places), known.training.count
        years.append(LearnedYear(drawn, blocks, coverages[year], count, area, centres, learned))
    return reader, coverages, years


def _fit_mixture(
    task: Task, layers: Sequence[Layer], years: Sequence[LearnedYear], lacking: Lacking
) -> tuple[Mixture | Even, list[Sample]]:
    usable = np.array([covariate_of(layer.name) not in lacking for layer in layers], np.float32)
    if not (years and usable.any()):
        return Even(), []
    drawn = years[-1].drawn
    scaler = Scaler.of(layers, drawn.features, drawn.share * years[-1].say(lacking)[drawn.zone])
    samples = [year.sample(lacking, scaler) for year in years]
    relevant = np.zeros(len(layers))
    relevant[usable > 0] = np.mean([relevance(each.weighted(usable)) for each in samples], axis=0)
    if not relevant.any():
        return Even(), []
    samples = [each.weighted(relevant) for each in samples]
    natures = [layer.nature for layer, used in zip(layers, relevant, strict=True) if used]
    candidates = fit_candidates(
        samples, natures, task.settings.members, task.resolution, task.seed, task.threads
    )
    weights = weigh(*judge(samples, list(candidates.values())))
    if lacking and not any(layer.source_metres for layer in layers):
        # Where nobody has drawn the buildings, the other vectors are likely to be thin as well.
        cautious = np.array(list(candidates)) == "cautious"
        weights += _CAUTION_WHERE_UNMAPPED * (cautious - weights)
    return Mixture(scaler, relevant, candidates, weights), samples


def _fit_field(
    mixture: Mixture | Even, years: Sequence[LearnedYear], lacking: Lacking
) -> RatioField:
    """One for all years, so that a zone's map does not change when its neighbour's count does.

    It is learned from the years that have the zones of the last.
    """
    last = years[-1]
    count, predicted, say = np.zeros((3, len(last.count)))
    for year in years:
        if np.array_equal(year.centres, last.centres):
            drawn, own_say = year.drawn, year.say(lacking)
            density = mixture.density(drawn.features, np.arange(len(drawn.zone)))
            people = density * drawn.share * year.area[drawn.zone]
            count += own_say * year.count
            predicted += own_say * sum_by(drawn.zone, people, len(count))
            say = np.maximum(say, own_say)
    weight = sum_by(drawn.zone, people, len(count))
    known = (say > _LEAST_SAY_IN_FIELD) & (weight > 0)
    if not count[known].any():
        return RatioField(1)
    centres = sum_by(drawn.zone, (drawn.places * people).T, len(count))[known] / weight[known, None]
    count, predicted = count[known], predicted[known]
    level, empty = count.sum() / predicted.sum(), nearly_empty(count)
    ratios = level * (count + empty) / (level * predicted + empty)
    return RatioField.through(centres, ratios, last.area[known])


def _diagnosis(
    task: Task,
    names: Sequence[str],
    mixture: Mixture,
    samples: Sequence[Sample],
    year: LearnedYear,
    lacking: Lacking,
) -> Diagnosis:
    """The R² is that of the last year's zone densities, and the weights are its settings."""
    sample = samples[-1]
    ratios = mixture.weights @ np.exp([c.hidden_ratios[-1] for c in mixture.candidates.values()])
    means = sample.means(mixture.of_inputs(sample.inputs)), ratios * (sample.target + sample.empty)
    train, test = (r_squared(each - sample.empty, sample.target) for each in means)
    percent = _importance(task, mixture, year, year.teaching(lacking)).tolist()
    selected = (mixture.relevance > 0).tolist()
    importances = [Importance(*each) for each in zip(names, percent, selected, strict=True)]
    weights = dict(zip(mixture.candidates, mixture.weights.tolist(), strict=True))
    rows = sum(len(each.target) for each in samples)
    return Diagnosis(list(task.years), rows, train, test, weights, importances)


def _importance(task: Task, mixture: Mixture, year: LearnedYear, zones: Bools) -> Floats:
    """Per layer: the people who move within their zones when it is shuffled, in % of all such."""
    drawn, random = year.drawn, np.random.default_rng(task.seed)
    chosen = random.permutation(np.flatnonzero(zones))[:_IMPORTANCE_ZONES]
    cells = random.permutation(np.flatnonzero(np.isin(drawn.zone, chosen)))[:_IMPORTANCE_CELLS]
    features, zone = drawn.features.take(cells, axis=-1), drawn.zone[cells]

    def people(rows: Floats) -> Floats:
        inputs = mixture.scaler.apply(rows.T.reshape(features.shape)).weighted(mixture.relevance)
        weight = mixture.of_inputs(inputs) * drawn.share[cells]
        return ratio(weight * year.count[zone], sum_by(zone, weight)[zone])

    def moved(rows: Floats) -> float:
        return float(np.abs(people(rows) - baseline).sum())

    rows = features.reshape(-1, len(cells)).T
    baseline, layer = people(rows), np.arange(rows.shape[1]) % features.shape[1]
    return percentages(rise_in_loss(moved, rows, layer_of_column=layer, threads=task.threads))
