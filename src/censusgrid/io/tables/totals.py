"""Which rows or columns of a table are totals of others, as their arithmetic shows.

A total is the sum of the same parts in every unit, up to the office's rounding, and more closely
than chance would have it. Wording never makes a total, but it can settle a doubt or raise one.
"""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto

import numpy as np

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
NOISE = 3
_NEARLY = 0.02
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
        self._step = max(NOISE, int(step)) * self.last_digit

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
