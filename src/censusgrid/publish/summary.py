"""The few lines that close a run: where the results are, how good they are, what to look at."""

from collections.abc import Iterable, Mapping, Sequence

from censusgrid.assess.score import Score
from censusgrid.correct.totals import Total
from censusgrid.errors import listing
from censusgrid.fit.registry import BASELINE

_MAX_NOTES = 12


def summarise(
    name: str,
    published: str,
    years: Sequence[int],
    scores: Sequence[Score],
    notes: Mapping[str, Iterable[str]],
    simulated: bool = False,
) -> str:
    lines = [f"{name}: the published grids are in results/grids/{published}/."]
    if simulated:
        lines.append("This city is simulated. Its scores say nothing about accuracy on real data.")
    for year in years:
        lines += _accuracy(published, year, [score for score in scores if score.year == year])
    remarks = [f"  {subject}: {note}" for subject, each in notes.items() for note in each]
    if len(remarks) > _MAX_NOTES:
        remarks[_MAX_NOTES:] = [f"  and {len(remarks) - _MAX_NOTES} more in notes.csv"]
    if remarks:
        lines += ["Worth a look:", *remarks]
    return "\n".join([*lines, "All figures are in results/tables/.", ""])


def spread_notes(totals: Iterable[Total]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for total in totals:
        if total.spread_by_area:
            by_reason.setdefault(total.spread_by_area, []).append(total.id)
    return [f"spread by area ({reason}): {listing(ids, 5)}" for reason, ids in by_reason.items()]


def _accuracy(published: str, year: int, scores: Sequence[Score]) -> list[str]:
    finest_last = sorted(scores, key=lambda score: -score.resolution)
    held_out = {score.method: score for score in finest_last if score.protocol == "held_out"}
    own = held_out.get(published)
    if own is None:
        lines = [
            f"{year}: not validated (too few units with counts, or `validation` leaves it out)."
        ]
    else:
        misplaced, baseline = _misplaced(own), _misplaced(held_out[BASELINE])
        area = float(f"{own.unit_km2:.2g}")
        lines = [
            f"{year}: with their counts hidden, {published} misplaces {misplaced:.1f} % among "
            f"{own.measures['n']:,} units of about {area:,g} km² "
            f"({BASELINE}: {baseline:.1f} %). Errors per cell are larger."
        ]
        if misplaced > baseline:
            lines.append(
                f"  WARNING: {published} does worse here than spreading people evenly. "
                f"Check the covariates, or publish `{BASELINE}`."
            )
    by_reference: dict[str, list[str]] = {}
    for score in finest_last:
        if score.protocol == "reference" and score.method == published:
            figure = f"{_misplaced(score):.1f} % at {score.resolution} m"
            by_reference.setdefault(score.against, []).append(figure)
    return lines + [
        f"  misplaced against {name}: {', '.join(figures)}"
        for name, figures in by_reference.items()
    ]


def _misplaced(score: Score) -> float:
    return score.measures["pct_misplaced"]
