"""The default method on every case: its error, and the error of its change between two years."""

import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.bench import Bench, markdown, publish, timed
from censusgrid.config.loading import load_study, read_settings
from censusgrid.core.scores import Score
from censusgrid.pipeline import prepare
from censusgrid.steps.scoring import ScoreReference

METHODS = "areal", "blend"


@dataclass(frozen=True)
class Place:
    title: str
    """As in the table of the peers' scores."""
    config: str
    earlier_grid: int | None = None
    """The year whose true grid is given as a layer, and which is then not mapped."""


PLACES = [
    Place("Cologne", "cologne/config.yaml"),
    Place("Cologne, footprints", "cologne/config_buildings.yaml"),
    Place("Flanders", "flanders/config.yaml"),
    Place("China", "china/config.yaml"),
    Place("Helsinki", "helsinki/config.yaml"),
    Place("Tokyo", "tokyo/config.yaml"),
    Place("Singapore", "singapore/config.yaml"),
    Place("Sri Lanka", "sri_lanka_northwest/config.yaml"),
    Place("Sri Lanka, whole province", "sri_lanka_northwest/config_whole_province.yaml"),
    Place("Cologne, with the 2011 grid as a layer", "cologne/config.yaml", 2011),
    Place("Flanders, with the 2011 grid as a layer", "flanders/config.yaml", 2011),
]


def measure(bench: Bench, place: Place) -> tuple[dict[str, float], list[Score]]:
    """The percent misplaced by each method in the last year, and the scores of change."""
    config, overrides = bench.shared / "cases" / place.config, {}
    settings = read_settings(config)
    year, [(name, reference)] = max(settings["years"]), settings["reference"].items()
    if place.earlier_grid:
        layer = {"kind": "count", "path": reference["path"][place.earlier_grid]}
        overrides = {"years": [year], "covariates": settings["covariates"] | {"earlier": layer}}
    study = load_study(config, {"methods": METHODS, **overrides})
    prepared = prepare(study, bench.work / "places" / re.sub(r"\W+", "_", place.title))

    def misplaced(grid: Path) -> float:
        lines = timed(sys.executable, bench.shared / "score.py", "--case", config, year, grid)
        return float(json.loads(lines.output.splitlines()[-1])["misplaced"])

    finest = study.grid.resolutions[-1]
    errors = {method: misplaced(prepared.write(method)[year][finest]) for method in METHODS}
    print(place.title, errors, flush=True)
    if len(study.years) == 1:
        return errors, []
    [scores] = prepared.get(ScoreReference(name, year).outputs(prepared.plan))
    return errors, [each for each in scores if each.protocol == "change"]


def change_rows(title: str, scores: list[Score], of_polygons: bool) -> Iterator[list[str]]:
    sizes = sorted({each.resolution for each in scores})
    for size in sizes[:1] if of_polygons else dict.fromkeys([*sizes[:1], *sizes[-1:]]):
        found = {each.method: each for each in scores if each.resolution == size}
        years = f"{found['blend'].since} to {found['blend'].year}"
        errors = [f"{found[method].measures['change_error']:.2f}" for method in METHODS]
        yield [title, years, "Polygons" if of_polygons else f"{size:,} m", *errors]


def publish_places(bench: Bench) -> None:
    # pypopRF cannot be installed beside censusgrid, so its scores come with the cases.
    baselines = (bench.shared / "BASELINES.md").read_text("utf-8")
    peer = dict(re.findall(r"^\| ([^|]+) \| [\d.]+ \| ([\d.]+)", baselines, re.MULTILINE)[::-1])
    rows, changes, ratios = [], [], {}
    for place in PLACES:
        errors, scores = measure(bench, place)
        beside = ""
        if place.title in peer:
            ratios[place.title] = errors["blend"] / float(peer[place.title])
            beside = f"{ratios[place.title]:.2f}"
        even, blend = (f"{errors[method]:.1f}" for method in METHODS)
        rows.append([place.title, even, peer.get(place.title, ""), blend, beside])
        [reference] = read_settings(bench.shared / "cases" / place.config)["reference"].values()
        changes += change_rows(place.title, scores, reference["kind"] == "units")
    worst = max(ratios, key=ratios.__getitem__)
    header = ["Case", "Even spread", "pypopRF", "`blend`", "`blend` ÷ pypopRF"]
    sentence = f"Against pypopRF, the worst case is {worst}, at {ratios[worst]:.2f} of its error."
    publish("accuracy.md", "places", f"{markdown(header, rows)}\n\n{sentence}")
    header = ["Case", "Years", "Scored on", "Even spread", "`blend`"]
    publish("accuracy.md", "change", markdown(header, changes))
