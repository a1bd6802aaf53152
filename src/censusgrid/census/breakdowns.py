"""The groups of a census, made to agree with its totals and across its levels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from censusgrid.census.reconcile import TOLERANCE, Mismatch, disagree, mismatch_error, mismatches
from censusgrid.census.zones import Breakdown, Tier, YearCounts, Zones
from censusgrid.core.arrays import Bools, Floats, Ints, ratio, sum_by
from censusgrid.errors import InputError, listing

# Lets a group that was rounded to zero everywhere take the few people that its parent states.
_TRACE = 1e-9
_ROUNDS = 300
_TOLERANCE = 1e-9


@dataclass(frozen=True)
class StatedGroups:
    """A breakdown as the tables give it."""

    name: str
    groups: list[str]
    counts: list[Floats]
    """Per tier, a row per id and a column per group; NaN where unknown."""


def totals_with_groups(
    tier: Tier, totals: Floats, breakdowns: dict[str, Floats], mismatch: Mismatch, notes: list[str]
) -> Floats:
    """Groups tell a total that is unknown or, under `trust_children`, replace one that differs."""
    totals, settled = totals.copy(), np.zeros(len(totals), bool)
    for name, counts in breakdowns.items():
        sums, complete = np.nansum(counts, axis=1), np.isfinite(counts).all(axis=1)
        if (told := complete & np.isnan(totals)).any():
            notes.append(f"took the sum by {name} as the count of {_members(tier, told)}")
        wrong = ~settled & _off_total(counts, totals) & (mismatch == "trust_children")
        if wrong.any():
            cases = mismatches(tier, wrong, totals, sums)
            notes.append(f"replaced {tier.name} counts by their sums by {name}: {cases}")
        totals[told | wrong] = sums[told | wrong]
        settled |= complete
    return totals


def reconcile_groups(
    census: YearCounts, stated: StatedGroups, year: int, mismatch: Mismatch
) -> Breakdown:
    """The totals of `census` stand. What is done to the groups is added to its notes."""
    if unseen := np.flatnonzero(np.isnan(np.concatenate(stated.counts)).all(axis=0)).tolist():
        raise InputError(
            f"In {year}, no count is known for the {stated.name} groups "
            f"{listing(stated.groups[index] for index in unseen)}. If they were not counted that "
            "year, give their columns by year, as in `female: {2020: women}`."
        )
    fitting = _Fitting(census, census.zones(len(census.counts)), stated, year, mismatch)
    tiers = census.hierarchy.tiers
    counts = [fitting.held_to_totals(*each) for each in zip(tiers, stated.counts, strict=True)]
    people = fitting.filled(counts)
    for tier, known in reversed(list(zip(tiers, counts, strict=True))):
        people = fitting.held_to_level(people, tier, known)
    if mismatch != "error":
        counts = [
            np.where(np.isnan(known), np.nan, fitting.sums(tier, people))
            for tier, known in zip(tiers, counts, strict=True)
        ]
    return Breakdown.of(stated.name, stated.groups, counts, fitting.zones, people)


@dataclass(frozen=True)
class _Fitting:
    """Builds `people`: a row per zone that adds up to its count, and a column per group."""

    census: YearCounts
    zones: Zones
    stated: StatedGroups
    year: int
    mismatch: Mismatch

    def sums(self, tier: Tier, per_zone: Floats) -> Floats:
        """Right for the members that are made of whole zones."""
        return sum_by(self.zones.members(tier), per_zone, len(tier.ids))

    def held_to_totals(self, tier: Tier, counts: Floats) -> Floats:
        name, counts, whole = self.stated.name, counts.copy(), self.zones.determines(tier)
        if (adrift := ~whole & np.isfinite(counts).any(axis=1)).any():
            self._note(f"left out the groups of {_members(tier, adrift)}, whose total is unknown")
            counts[adrift] = np.nan
        totals = np.where(whole, self.sums(tier, self.zones.count), np.nan)
        if (wrong := _off_total(counts, totals)).any():
            sums = np.nansum(counts, axis=1)
            cases = mismatches(tier, wrong, totals, sums)
            if self.mismatch == "error":
                subject = f"In {self.year}, these counts at the level '{tier.name}'"
                raise mismatch_error(subject, f"their groups by {name}", cases)
            self._note(f"rescaled the groups to the counts of {tier.name} {cases}")
            counts[wrong] *= ratio(totals, sums, otherwise=np.nan)[wrong, None]
        return counts

    def filled(self, counts: Sequence[Floats]) -> Floats:
        """A zone's own groups stand. Its gaps share what is left, of it and of its parents."""
        zones, tiers = self.zones, self.census.hierarchy.tiers
        people = np.full((len(zones), len(self.stated.groups)), np.nan)
        for tier, known in zip(tiers, counts, strict=True):
            member = zones.members(tier)
            own = (np.bincount(member)[member] == 1)[:, None] & np.isfinite(known[member])
            people[own] = known[member][own]

        pool, rests, typical = np.full(people.shape, -1), np.empty(0), []
        for index in range(people.shape[1]):
            group = replace(self.census, counts=[known[:, index] for known in counts])
            pools = group.zones(len(tiers))
            of_zone = pools.of_unit[zones.first_units]
            pool[:, index] = np.where(of_zone < 0, -1, len(rests) + of_zone)
            rests = np.concatenate([rests, pools.count])
            typical.append(ratio(pools.count.sum(), zones.count[of_zone >= 0].sum()))

        gaps = np.isnan(people)
        guessed = (gaps & (pool < 0)).sum(axis=1) > 1
        if (guessed := guessed & (zones.count > np.nansum(people, axis=1) * (1 + TOLERANCE))).any():
            where = _members(tiers[-1], guessed[zones.of_unit])
            self._note(f"took the study's proportions for the unknown groups of {where}")
        return fill_gaps(people, zones.count, pool, rests, np.array(typical) + _TRACE)

    def held_to_level(self, people: Floats, tier: Tier, known: Floats) -> Floats:
        sums = self.sums(tier, people)
        if not (wrong := abs(sums - known) > TOLERANCE * np.maximum(sums, known)).any():
            return people
        cases = listing(
            f"{tier.ids[at[0]]}, {self.stated.groups[at[1]]} "
            f"({known[at]:,.10g} against {sums[at]:,.10g})"
            for at in zip(*np.nonzero(wrong), strict=True)
        )
        if self.mismatch == "error":
            subject = f"In {self.year}, these counts by {self.stated.name} at the level"
            raise mismatch_error(f"{subject} '{tier.name}'", "the counts within them", cases)
        if self.mismatch == "trust_children":
            self._note(f"replaced {tier.name} counts by the sums within them: {cases}")
            return people
        self._note(f"rescaled the groups within {tier.name} {cases}")
        return self._raked_to(people, tier, known, np.any(wrong, axis=1))

    def _raked_to(self, people: Floats, tier: Tier, known: Floats, members: Bools) -> Floats:
        member, totals = self.zones.members(tier), self.zones.count
        row, group = np.nonzero(np.broadcast_to(members[member, None], people.shape))
        # A member's unknown groups share one further column, which holds the rest of its count.
        rest = (self.sums(tier, totals) - np.nansum(known, axis=1)).clip(0)
        wanted = np.column_stack([known, np.where(np.isnan(known).any(axis=1), rest, np.nan)])
        column = np.where(np.isnan(known[member[row], group]), known.shape[1], group)
        pool = np.ravel_multi_index((member[row], column), wanted.shape)
        seed, people = people[row, group] + _TRACE * totals[row], people.copy()
        people[row, group] = rake(seed, row, totals, pool, wanted.ravel())
        return people

    def _note(self, text: str) -> None:
        self.census.notes.append(f"{self.stated.name}: {text}")


def _off_total(counts: Floats, totals: Floats) -> Bools:
    return disagree(totals, np.nansum(counts, axis=1), np.all(np.isfinite(counts), axis=1))


def _members(tier: Tier, which: Bools) -> str:
    return f"{tier.name} {listing((tier.ids[at] for at in np.flatnonzero(which)), 5)}"


def fill_gaps(table: Floats, totals: Floats, pool: Ints, sums: Floats, typical: Floats) -> Floats:
    """`table` without NaN, each row at its total. A gap's `pool` is its index in `sums`, or -1.

    Where the sums leave a choice, columns are in the proportions of `typical`.
    """
    row, column = np.nonzero(np.isnan(table))
    left = (totals - np.nansum(table, axis=1)).clip(0)
    table = table.copy()
    table[row, column] = rake(typical[column], row, left, pool[row, column], sums)
    # Where the counts contradict each other, a row's total comes first.
    table[table.sum(axis=1) == 0] = typical
    return table * ratio(totals, table.sum(axis=1))[:, None]


def rake(seed: Floats, row: Ints, row_sums: Floats, pool: Ints, pool_sums: Floats) -> Floats:
    """The cells most like `seed` that have the rows' sums and, if that can be, the pools'.

    A cell whose `pool` is -1 is in none.
    """
    # The last pool holds the cells that are in none.
    used, pool = np.unique(np.append(pool % (len(pool_sums) + 1), len(pool_sums)), False, True)
    pool, wanted = pool[:-1], np.append(pool_sums, np.nan)[used]
    cells = seed
    for _ in range(_ROUNDS):
        cells = cells * ratio(row_sums, sum_by(row, cells, len(row_sums)))[row]
        sums = sum_by(pool, cells, len(wanted))
        if not (off := abs(sums - wanted) > _TOLERANCE * wanted).any():
            return cells
        factor = np.where(np.isnan(wanted), 1, ratio(wanted, sums))
        cells, held_to_rows = cells * factor[pool], cells
    return _finished(held_to_rows, np.isin(row, row[off[pool]]), row, pool, wanted - sums)


def _finished(cells: Floats, open_cells: Bools, row: Ints, pool: Ints, lacking: Floats) -> Floats:
    """Scaling only creeps towards a cell that must be zero. A linear programme moves the rest."""
    from scipy import sparse
    from scipy.optimize import linprog

    start, index = cells[open_cells], np.arange(open_cells.sum())
    rows, pools = (
        sparse.csr_array((np.ones(len(index)), (each[open_cells], index)), (size, len(index)))
        for each, size in [(row, row.max() + 1), (pool, len(lacking))]
    )
    bound = np.flatnonzero(np.isfinite(lacking) & (pools.sum(axis=1) > 0))
    sums = sparse.vstack([rows, pools[bound]])
    # The unknowns are what each cell gains and what it loses.
    limits = np.concatenate([np.where(start > 0, np.inf, 0), start])
    found = linprog(
        np.ones(len(limits)),
        A_eq=sparse.hstack([sums, -sums]),
        b_eq=np.concatenate([np.zeros(rows.shape[0]), lacking[bound]]),
        bounds=np.stack([np.zeros(len(limits)), limits], axis=1),
    )
    if found.success:
        gains, losses = found.x.reshape(2, -1)
        cells[open_cells] = (start + gains - losses).clip(0)
    return cells
