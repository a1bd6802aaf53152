"""XGBoost's gain as a second opinion on importance. No grid needs it, so no fit waits for it."""

from dataclasses import replace

from censusgrid.fit.findings import Diagnosis, Findings

_ROUNDS = 30
_SETTINGS = {"max_depth": 4, "eta": 0.2, "max_bin": 64}


def with_gain(findings: Findings) -> Findings:
    return replace(findings, diagnoses=list(map(_with_gain, findings.diagnoses)))


def _with_gain(diagnosis: Diagnosis) -> Diagnosis:
    if diagnosis.ranked_on is None:
        return diagnosis
    # Imported only when needed, since it takes most of a second.
    from censusgrid.fit.boosting import BoostedTrees

    rows, target = diagnosis.ranked_on
    # XGBoost ignores gains below a fixed size, whatever the unit of the target.
    trees = BoostedTrees.train(rows, target / (target.std() or 1), _ROUNDS, seed=0, **_SETTINGS)
    return diagnosis.with_gain(trees.gain())
