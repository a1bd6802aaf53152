"""Hide counts for validation, by merging zones into larger ones."""

from dataclasses import dataclass

import numpy as np

from censusgrid.census.zones import Knowledge, Zones
from censusgrid.core.arrays import Ints


@dataclass(frozen=True)
class Folds:
    knowledge: Knowledge
    group: Ints
    """Per training zone: the zones of one group are merged when their fold is hidden."""
    fold: Ints
    """Per training zone; -1 for one that is never hidden."""

    def knowledge_without(self, fold: int) -> Knowledge:
        training, control = self.knowledge.training, self.knowledge.control
        own = np.arange(len(training))
        hidden = training.merged(np.where(self.fold == fold, len(own) + self.group, own))
        units = np.flatnonzero(self.fold[training.of_unit] == fold)
        return Knowledge(hidden, _joined(control, hidden), self.knowledge.centres, units)


def _joined(control: Zones, training: Zones) -> Zones:
    """Control zones, merged wherever their counts would tell how a training zone is split."""
    from scipy.sparse import coo_array, csgraph

    nodes = len(control) + len(training)
    ends = control.of_unit, len(control) + training.of_unit
    links = coo_array((np.ones(len(control.of_unit)), ends), shape=(nodes, nodes))
    return control.merged(csgraph.connected_components(links, directed=False)[1][: len(control)])
