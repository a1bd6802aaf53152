"""The few lines that close a run: where the results are, how good they are, what to look at."""

from collections.abc import Iterable, Mapping, Sequence

from censusgrid.config.methods import BASELINE
from censusgrid.core.scores import Score
from censusgrid.errors import Caution, listing
from censusgrid.methods.findings import Findings
from censusgrid.outputs.totals import Total

_MAX_NOTES = 12


def summarise(
    name: str,
    published: str,
    years: Sequence[int],
    scores: Sequence[Score],
    notes: Mapping[str, Iterable[str]],
    simulated: bool = False,
    validated: bool = True,
    kinds: Mapping[int, str] | None = None,
) -> str:
    lines = [f"{name}: the published grids are in results/grids/{published}/."]
    if simulated:
        lines.append("This city is simulated. Its scores say nothing about accuracy on real data.")
    for year in years:
        of_year = [score for score in scores if score.year == year]
        verdict, *details = _held_out(published, of_year, validated)
        if kinds and kinds[year] != "census":
            verdict = f"no census, so the counts are {kinds[year]} and not validated."
        lines.append(f"{year}: {verdict}" if year else verdict[0].upper() + verdict[1:])
        lines += details + _references(published, of_year)
    remarks = [f"  {subject}: {note}" for subject, each in notes.items() for note in each]
    if len(remarks) > _MAX_NOTES:
        remarks[_MAX_NOTES:] = [f"  and {len(remarks) - _MAX_NOTES} more in notes.csv"]
    if remarks:
        lines += ["Worth a look:", *remarks]
    return "\n".join([*lines, "All scores and notes are in results/tables/.", ""])


def spread_notes(totals: Iterable[Total]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for total in totals:
        if total.spread_by_area:
            by_reason.setdefault(total.spread_by_area, []).append(total.id)
    return [
        Caution(f"spread by area ({reason}): {listing(ids, 5)}")
        for reason, ids in by_reason.items()
    ]


def unlearned_notes(steps: Iterable[Findings]) -> list[str]:
    return [
        Caution(
            f"used no covariate at {step.resolution} m in {listing(fit.years)}: "
            "none varies, or too few units have a count above zero"
        )
        for step in steps
        for fit in step.diagnoses
        if not fit.importances
    ]


def _held_out(published: str, scores: Sequence[Score], validated: bool) -> list[str]:
    if not validated:
        return [f"not validated, since `validation.methods` leaves out {published}."]
    held_out = {each.method: each for each in _finest_last(scores) if each.protocol == "held_out"}
    if published not in held_out:
        return ["not validated, since too few units have counts of their own to hide some."]
    own = held_out[published]
    misplaced, baseline = _misplaced(own), _misplaced(held_out[BASELINE])
    area = float(f"{own.unit_km2:.2g}")
    beside = "" if published == BASELINE else f" ({BASELINE}: {baseline:.1f} %)"
    lines = [
        f"with their counts hidden, {published} misplaces {misplaced:.1f} % among "
        f"{own.measures['n']:,} units of about {area:,g} km²{beside}. Errors per cell are larger."
    ]
    if misplaced > baseline:
        lines.append(
            f"  WARNING: {published} does worse here than an even spread. "
            f"Check the covariates, or publish `{BASELINE}`."
        )
    return lines


def _references(published: str, scores: Sequence[Score]) -> list[str]:
    by_reference: dict[str, list[str]] = {}
    for score in _finest_last(scores):
        if score.protocol == "reference" and score.method == published:
            figure = f"{_misplaced(score):.1f} % at {score.resolution} m"
            by_reference.setdefault(score.against, []).append(figure)
    return [
        f"  misplaced against {name}: {', '.join(figures)}"
        for name, figures in by_reference.items()
    ]


def _finest_last(scores: Iterable[Score]) -> list[Score]:
    return sorted(scores, key=lambda score: -score.resolution)


def _misplaced(score: Score) -> float:
    return score.measures["pct_misplaced"]
