"""Which rows or columns of a table are totals of others, as their arithmetic shows.

A total is the sum of the same parts in every unit, up to the office's rounding, and more closely
than chance would have it. Wording never makes a total, but it can settle a doubt or raise one.
"""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto

import numpy as np
import pandas as pd

from censusgrid.core.arrays import Bools, Floats
from censusgrid.errors import listing
from censusgrid.io.labels import folded

TOTAL_WORDS = (
    r"(?:grand ?|sub-?)?total[est]?|totaal|sum(?:me)?|gesamt|insgesamt|zusammen|ensemble|jumlah|"
    r"итого|всего|合 *计|总 *计|小 *计|総 *数|合 *計"
)
_TOTAL_CODES = r"_?t|all(?:ages|persons)?|bothsexes"

# Evidence is the log of the odds against chance. One unit alone never gives enough.
_CONVINCING, _MOST_FROM_ONE = 8, 7
# Offices that protect small counts move each of them by a few people.
_NOISE = 3
_NEARLY = 0.02
_MOST_LABELS = 400
_SEARCHED_LINES = 300


class Verdict(Enum):
    PART = auto()
    UNCLEAR = auto()
    TOTAL = auto()


class UnclearTotalError(Exception):
    """The arithmetic fits a total and a part alike. The message says which rows it means."""


def is_called_total(label: str) -> bool:
    return bool(re.fullmatch(f"{TOTAL_WORDS}|{_TOTAL_CODES}", folded(label).strip(":")))


class Rounding:
    """How far a total may lie from the sum of its parts, in a table of these counts."""

    def __init__(self, counts: Floats) -> None:
        known = counts[np.isfinite(counts)]
        digits = next((d for d in range(3) if np.allclose(known, known.round(d), 0, 1e-9)), 3)
        self.last_digit = 10.0**-digits
        step = np.gcd.reduce((known / self.last_digit).round().astype(np.int64), initial=0)
        self.is_rounded = bool(step > 1)
        self._step = max(_NOISE, int(step)) * self.last_digit

    def slack(self, parts: Floats | int) -> Floats:
        return 1.2 * self._step * np.sqrt(parts + 1)

    def judge(
        self, totals: Floats, sums: Floats, parts: Floats | int, named: bool = False, among: int = 1
    ) -> Verdict:
        """`sums` are each of so many `parts`, which were sought `among` so many labels.

        `named` says that the label means a total.
        """
        slack = np.broadcast_to(self.slack(parts), totals.shape)
        lines = np.column_stack([totals, sums, slack])[totals + sums > 0]
        totals, sums, slack = np.unique(lines, axis=0).T
        if not len(totals):
            return Verdict.PART
        errors, sizes = abs(totals - sums), np.maximum(totals, sums)
        exact, fits = errors < self.last_digit / 2, errors <= slack
        chance = np.minimum((2 * errors + self.last_digit) / sizes, 1)
        evidence = np.minimum(-np.log(chance) - 1, _MOST_FROM_ONE)
        needed = _CONVINCING + (0 if exact.all() else 3 * np.log(among / 2).clip(0))
        is_close = errors.sum() <= 0.2 * sizes.sum()
        if fits.all() and is_close and (named or evidence.sum() > needed):
            return Verdict.TOTAL
        mostly = exact.mean() >= 0.5 or (fits.mean() >= 0.8 and is_close)
        if exact.all() or (mostly and evidence[fits].sum() > _CONVINCING):
            return Verdict.UNCLEAR
        return Verdict.PART


def dimensions(labels: pd.DataFrame, units: pd.Series) -> list[str]:
    """The fewest columns that tell a unit's rows apart, such as sex and age."""
    codes = labels.apply(lambda each: pd.factorize(each)[0])
    units = pd.Series(pd.factorize(units)[0], labels.index)

    def distinct(names: list[str]) -> int:
        return int(codes.groupby([units, *names]).ngroups)

    def uselessness(name: str) -> tuple[int, float]:
        """Measurements go first, and codes before the words that they stand for."""
        return codes[name].max(), -sum(map(str.isalpha, "".join(labels[name].unique())))

    kept = [name for name in labels if codes[name].max() > 0]
    needed = distinct(kept)
    for name in sorted(kept, key=uselessness, reverse=True):
        if distinct(others := [each for each in kept if each != name]) == needed:
            kept = others
    return kept


def rows_to_add(labels: pd.DataFrame, units: pd.Series, counts: pd.Series) -> Bools:
    """The rows that count everyone once. `labels` are their other cells, as text."""
    names, rounding = dimensions(labels, units), Rounding(counts.to_numpy())
    keys = labels[names].assign(_unit=units)
    keys["_place"] = (keys.groupby(list(keys)).cumcount() + 1).astype(str)
    for name in ["_place", *names]:
        line = keys.groupby([each for each in keys if each != name]).ngroup()
        if line.is_unique or not counts.any():
            continue
        own, variety = counts[keys.index], keys[name].nunique()
        keep = np.ones(len(keys), bool)
        # Labels such as the names of villages do not recur, so they cannot be compared.
        filled = len(keys) / (line.nunique() * variety)
        recurs = variety <= _MOST_LABELS and filled > 0.01 and len(keys) >= 2 * variety
        if name == "_place" or filled < 0.6 or not recurs:
            keep = _largest_if_total(own, line, rounding)
        if keep.all() and (recurs or (filled > 0.6 and variety <= _MOST_LABELS)):
            keep = _by_label(own, line, keys[name], rounding)
        if keep.all() and (named := set(filter(is_called_total, keys[name].unique()))):
            raise UnclearTotalError(f"'{min(named)}' is not the sum of the other rows")
        keys = keys[keep].copy()
        if not keep.all() and not line[keep].duplicated().any():
            keys[name] = ""
    return counts.index.isin(keys.index)


def _largest_if_total(counts: pd.Series, line: pd.Series, rounding: Rounding) -> Bools:
    """Under a total, each level of subtotals holds the same people once more."""
    groups = counts.groupby(line)
    largest, size = groups.max(), groups.size()
    rest = groups.sum() - largest
    levels = (rest / largest).round().clip(lower=1)
    all_equal = (counts[counts > 0].groupby(line).min() == largest[largest > 0]).reindex(size.index)
    telling = (groups.count() == size) & all_equal.eq(False)
    totals, sums = largest[telling].to_numpy(), (rest - (levels - 1) * largest)[telling].to_numpy()
    verdict = rounding.judge(totals, sums, size[telling].to_numpy())
    is_first = counts.fillna(-1).groupby(line).rank(method="first", ascending=False) == 1
    is_flat = (levels[telling] == 1).all()
    if verdict is Verdict.TOTAL and (is_flat or _has_subtotals(counts[~is_first], line[~is_first])):
        # An unknown row may be the total itself, unless the known ones add up without it.
        adds_up = abs(rest - levels * largest) <= rounding.slack(size.to_numpy())
        return (is_first | ~line.map(adds_up)).to_numpy()
    by_chance = len(totals) * rounding.last_digit / totals[totals == sums]
    if verdict is not Verdict.PART or (by_chance < 0.01).any():
        raise UnclearTotalError("a unit's other rows add up to its largest")
    if _has_subtotals(counts, line):
        raise UnclearTotalError("a unit's largest row is the sum of the rows next to it")
    return np.ones(len(counts), bool)


def _has_subtotals(counts: pd.Series, line: pd.Series) -> bool:
    """Whether, in most units, the largest row equals a run of rows just above or below it."""
    found = []
    for _, each in counts.fillna(0).groupby(line):
        rows = each.to_numpy()
        # Among small counts, some run adds up to any number.
        if np.count_nonzero(rows) > 2 and np.median(rows) > 10 * _NOISE:
            at = rows.argmax()
            runs = [np.cumsum(side[side > 0])[1:] for side in (rows[at + 1 :], rows[:at][::-1])]
            found.append(rows[at] in np.concatenate(runs))
    return sum(found) >= max(2, len(found) / 2)


def _by_label(counts: pd.Series, line: pd.Series, labels: pd.Series, rounding: Rounding) -> Bools:
    label, names = pd.factorize(labels)
    values = np.zeros((line.max() + 1, len(names)))
    values[line, label] = counts
    stated = np.zeros(values.shape, bool)
    stated[line, label] = counts.notna()
    sums = Sums(values, list(names), rounding, stated)
    keep = np.zeros(values.shape, bool)

    def take(at: int, lines: Bools) -> None:
        """Where a total is missing, its parts stand in."""
        has_parts = at in sums.parts and stated[:, sorted(sums.within(at))].any(axis=1)
        keep[lines & (stated[:, at] | ~np.asarray(has_parts)), at] = True
        if (missing := lines & ~keep[:, at]).any():
            for part in sums.parts[at][0]:
                take(part, missing)

    for at in sums.outermost():
        take(at, np.ones(len(values), bool))
    if not np.isin(line, line[keep[line, label]]).all():
        raise UnclearTotalError("some units lack the rows that make up the others' totals")
    return keep[line, label]


class Sums:
    """Which columns of `values` are sums of others. NaN is unknown, and 0 if not `stated`."""

    def __init__(
        self, values: Floats, names: Sequence[str], rounding: Rounding, stated: Bools | None = None
    ) -> None:
        self._values, self._names, self._rounding = values, names, rounding
        self._stated = np.isfinite(values) if stated is None else stated
        # The ways to split each total, such as by sex and by age.
        self.parts: dict[int, list[list[int]]] = {}
        self._doubts: list[tuple[int, list[int]]] = []
        self._sizes = np.nansum(values, axis=0) / np.maximum(self._stated.sum(axis=0), 1)
        for at in np.argsort(self._sizes, kind="stable").tolist():
            for parts in self._candidates(at):
                self._try(at, parts)

    def within(self, at: int) -> set[int]:
        """The parts of a column, and theirs."""
        found: set[int] = set()
        waiting = [at]
        while waiting:
            new = {part for parts in self.parts.get(waiting.pop(), []) for part in parts} - found
            found |= new
            waiting += new
        return found

    def outermost(self) -> list[int]:
        """The columns that add up to the whole."""
        kept: list[int] = []
        covered: set[int] = set()
        for at in sorted(self.parts, key=lambda each: (-len(self.within(each)), each)):
            leaves = self.within(at) - set(self.parts)
            if at not in covered and not leaves <= covered:
                if leaves & covered:
                    raise UnclearTotalError(f"'{self._names[at]}' overlaps another subtotal")
                kept.append(at)
            covered |= {at, *self.within(at)}
        kept += [at for at in range(len(self._names)) if at not in covered]
        for at, parts in self._doubts:
            if {at, *parts} <= set(kept):
                raise self._doubt(at, parts)
        for at in set(kept) & set(self.parts):
            others = [each for each in kept if each != at and self._sizes[each]]
            # "Of which foreign" beside a total looks like "foreign" beside all the nationals.
            if others and set(others) <= set(self._smaller(at)):
                raise UnclearTotalError(
                    f"'{self._names[at]}' is the sum of {self._of(self.parts[at][0])}, and may "
                    f"include {self._of(others)}"
                )
        held = [at for at in kept if self._sizes[at]]
        self._check_independent(held)
        if len(kept) > 2 and held:
            self._check_largest(kept)
        # Beside a grand total, a label that is nowhere known adds nothing.
        return held if len(held) == 1 and held[0] in self.parts else kept

    def _check_largest(self, columns: list[int]) -> None:
        """It may be a total of counts too small to tell, or one that holds unlisted people too."""
        largest = max(columns, key=self._sizes.__getitem__)
        others = [at for at in columns if at != largest and self._stated[:, at].any()]
        totals, sums = self._totals_and_sums(largest, others)
        if len(others) < 2 or not (known := totals + sums > 0).any():
            return
        errors, rounding = (totals - sums)[known], self._rounding
        # Small counts are mostly rounded down, so their errors need not cancel out.
        may_cancel = rounding.is_rounded or abs(errors.sum()) <= 0.1 * totals[known].sum()
        fits = (abs(errors) <= rounding.slack(len(others))).mean() >= 0.9
        if (fits and may_cancel) or (abs(errors) <= _NEARLY * totals[known]).all():
            raise self._doubt(largest, others)

    def _doubt(self, at: int, parts: list[int]) -> UnclearTotalError:
        return UnclearTotalError(f"'{self._names[at]}' may be the sum of {self._of(parts)}")

    def _check_independent(self, columns: list[int]) -> None:
        """Without their total, the sexes and the ages still add up to the same."""
        lines = self._values[:, columns]
        lines = lines[np.isfinite(lines).all(axis=1)]
        sample = lines[:: len(lines) // _SEARCHED_LINES + 1]
        for at in range(3, min(len(columns), len(sample))):
            signs = np.append(np.linalg.lstsq(sample[:, :at], sample[:, at])[0].round(), -1)
            left, right = np.flatnonzero(signs == 1), np.flatnonzero(signs == -1)
            sums = lines[:, left].sum(axis=1), lines[:, right].sum(axis=1)
            is_split = min(len(left), len(right)) > 1
            if is_split and self._rounding.judge(*sums, at) is Verdict.TOTAL:
                one, other = (self._of([columns[each] for each in side]) for side in (left, right))
                raise UnclearTotalError(f"{one} add up to the same as {other}")

    def _of(self, columns: list[int]) -> str:
        return listing((repr(self._names[at]) for at in columns), limit=5)

    def _smaller(self, at: int) -> list[int]:
        lines = self._values[self._stated[:, at]]
        excess = np.nan_to_num(lines - lines[:, [at]])
        fits = (excess > self._rounding.slack(1)).mean(axis=0) <= 0.2 if len(lines) else False
        is_smaller = fits & (excess.sum(axis=0) < 0) & (np.nansum(lines, axis=0) > 0)
        return np.flatnonzero(is_smaller).tolist()

    def _candidates(self, at: int) -> Iterator[list[int]]:
        """Parts mostly stand together. Least squares finds those that do not."""
        from scipy.optimize import nnls  # Slow to import, and few tables get here.

        if len(smaller := self._smaller(at)) < 2:
            return
        leaves = [each for each in smaller if each not in self.parts]
        yield from (leaves, smaller)
        lines = self._values[
            self._stated[:, at] & np.isfinite(self._values[:, smaller]).all(axis=1)
        ]
        if not len(lines := lines[:: len(lines) // _SEARCHED_LINES + 1]):
            return
        sizes = lines.sum(axis=0)
        nested = set().union(*map(self.within, smaller))
        for columns in (leaves, [each for each in smaller if each not in nested]):
            ends = np.cumsum([0, *sizes[columns]])
            misses = abs(ends - ends[:, None] - sizes[at])
            allowed = _NEARLY * sizes[at] + self._rounding.slack(len(lines) * len(columns))
            for start in range(len(columns)):
                if misses[start, end := misses[start].argmin()] <= allowed:
                    yield columns[start:end]
        while len(leaves) > 1 and len(lines) > 1:
            weights = nnls(lines[:, leaves], lines[:, at], maxiter=50 * len(leaves))[0]
            yield (parts := [leaves[each] for each in np.flatnonzero(weights > 0.5)])
            if parts not in self.parts.get(at, []):
                return
            leaves = [each for each in leaves if each not in parts]

    def _try(self, at: int, parts: list[int]) -> None:
        if len(parts) < 2 or parts in self.parts.get(at, []):
            return
        totals, sums = self._totals_and_sums(at, parts)
        named = is_called_total(self._names[at])
        verdict = self._rounding.judge(totals, sums, len(parts), named, len(self._names))
        if verdict is Verdict.TOTAL:
            self.parts.setdefault(at, []).append(parts)
        elif verdict is Verdict.UNCLEAR or self._is_near(at, len(parts), totals, sums):
            self._doubts.append((at, parts))

    def _totals_and_sums(self, at: int, parts: list[int]) -> tuple[Floats, Floats]:
        """A unit that states only its total says nothing about the parts, and the other way."""
        totals = np.where(self._stated[:, at], self._values[:, at], np.nan)
        has_parts = self._stated[:, parts].any(axis=1)
        return totals, np.where(has_parts, self._values[:, parts].sum(axis=1), np.nan)

    def _is_near(self, at: int, parts: int, totals: Floats, sums: Floats) -> bool:
        """Whether the largest label fits some of the others, in counts too small to be sure."""
        known = np.isfinite(totals + sums)
        if at != self._sizes.argmax() or known.sum() < 3:
            return False
        errors = (totals - sums)[known]
        fits = (abs(errors) <= self._rounding.slack(parts)).mean() >= 0.9
        return bool(fits and abs(errors.sum()) <= 0.1 * totals[known].sum())
