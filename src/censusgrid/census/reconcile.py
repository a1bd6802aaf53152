"""Check that the counts of all levels describe one population."""

from typing import Literal

import numpy as np

from censusgrid.census.zones import Hierarchy, Tier, YearCounts
from censusgrid.core.arrays import Bools, Floats, Ints, ratio, sum_by
from censusgrid.errors import InputError, listing

Mismatch = Literal["error", "trust_parent", "trust_children"]
TOLERANCE = 1e-7


def reconcile(
    hierarchy: Hierarchy,
    counts: list[Floats],
    year: int,
    control: str | None = None,
    mismatch: Mismatch = "error",
) -> YearCounts:
    """`counts` holds one array per tier, NaN where a count is unknown."""
    tiers, counts, notes = hierarchy.tiers, [each.astype(float) for each in counts], []
    # Rescaling children must start at the top, and replacing parents at the bottom.
    depths = range(len(tiers) - 1)
    for depth in depths if mismatch == "trust_parent" else reversed(depths):
        tier, stated = tiers[depth], counts[depth]
        below, complete = _known_below(tiers[depth:], counts[depth:])
        if not (wrong := disagree(stated, below, complete)).any():
            continue
        cases = mismatches(tier, wrong, stated, below)
        if mismatch == "error" or (mismatch == "trust_parent" and (below[wrong] == 0).any()):
            subject = f"In {year}, these counts at the level '{tier.name}'"
            raise mismatch_error(subject, "the counts within them", cases)
        if mismatch == "trust_children":
            stated[wrong] = below[wrong]
            notes.append(f"replaced {tier.name} counts by the sums within them: {cases}")
        else:
            factor = np.where(wrong, ratio(stated, below), 1)
            for finer, values in zip(tiers[depth + 1 :], counts[depth + 1 :], strict=True):
                values *= factor[_parents(tier, finer)]
            notes.append(f"rescaled the counts within {tier.name} {cases}")

    kept = len(tiers) if control is None else [tier.name for tier in tiers].index(control) + 1
    for depth in reversed(range(kept - 1, len(tiers) - 1)):
        # A control level needs no table of its own where the levels below it are complete.
        below, complete = _known_below(tiers[depth:], counts[depth:])
        counts[depth] = np.where(np.isnan(counts[depth]) & complete, below, counts[depth])
    census = YearCounts(hierarchy, counts, kept, notes)
    if (unknown := census.zones(kept).of_unit < 0).any():
        tier = tiers[kept - 1]
        ids = [tier.ids[index] for index in np.unique(tier.of_unit[unknown])]
        raise InputError(
            f"In {year}, no count is known for the {tier.name} {listing(ids)}, nor for a level "
            "above. Fill them in (0 where nobody lives), or give a coarser level its `counts`."
        )
    return census


def disagree(stated: Floats, parts: Floats, complete: Bools) -> Bools:
    """Parts that are not `complete` may fall short of what is stated, but not exceed it."""
    excess, slack = parts - stated, TOLERANCE * np.maximum(stated, parts)
    return (excess > slack) | (complete & (-excess > slack))


def mismatches(tier: Tier, wrong: Bools, stated: Floats, parts: Floats) -> str:
    return listing(
        f"{tier.ids[index]} ({stated[index]:,.10g} against {parts[index]:,.10g})"
        for index in np.flatnonzero(wrong)
    )


def mismatch_error(subject: str, parts: str, cases: str) -> InputError:
    return InputError(
        f"{subject} are not the sum of {parts}: {cases}. Mend the tables or, if they are "
        "published so, set `census.mismatch` to trust_parent or trust_children."
    )


def _parents(coarse: Tier, fine: Tier) -> Ints:
    parent = np.zeros(len(fine.ids), int)
    parent[fine.of_unit] = coarse.of_unit
    return parent


def _known_below(tiers: list[Tier], counts: list[Floats]) -> tuple[Floats, Bools]:
    """Per member of the first tier: the sum known within it, and whether that covers it."""
    if len(tiers) == 1:
        return np.zeros(len(counts[0])), np.zeros(len(counts[0]), bool)
    below, complete = _known_below(tiers[1:], counts[1:])
    known, parent = np.isfinite(counts[1]), _parents(tiers[0], tiers[1])
    return sum_by(parent, np.where(known, counts[1], below)), sum_by(
        parent, ~(known | complete)
    ) == 0
