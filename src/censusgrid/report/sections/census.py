"""The census as given."""

import numpy as np

from censusgrid.report.blocks import Block, Picture, Section, Table, first_and_last
from censusgrid.report.figure_writer import FigureWriter
from censusgrid.report.map_data import MapData
from censusgrid.report.maps import map_of_zones
from censusgrid.report.results import Results
from censusgrid.report.words import UNKNOWN, number, sentence_case, suffix


def section(map_data: MapData, writer: FigureWriter) -> Section:
    results = map_data.results
    estimates = (
        " A year without a census takes each unit's count from the straight line through two "
        "censuses."
    )
    blocks: list[Block] = [
        f"The census gives the {results.variable} of each unit, but not where in the unit it lies."
        f"{estimates * bool(results.estimated)} The grids share out these counts, and the run has "
        "checked that they add up to every count that is marked as kept below. The colours are "
        "those of the map above.",
        first_and_last([_map(map_data, writer, year) for year in results.years]),
        _levels(map_data),
        *_changes(results),
    ]
    return Section("census", "The census" if results.counted else "The counts", blocks)


def _changes(results: Results) -> list[Block]:
    dated = any(results.years)
    rows = [
        [*[results.label(year)] * dated, note]
        for year, notes in results.count_notes.items()
        for note in notes
    ]
    caption = "What was done to the tables of counts. All maps and sums show the counts after it"
    return [Table(caption, [*["Year"] * dated, "Note"], rows, 2, holds_notes=True)] if rows else []


def _map(map_data: MapData, writer: FigureWriter, year: int) -> Picture:
    zones, results = map_data.zones(year), map_data.results
    return writer.write(
        map_of_zones(map_data, year, zones.densities(), zones.count == 0, map_data.scale),
        f"census{suffix(year)}",
        f"{sentence_case(results.variable)} by census unit{results.when(year)}",
        f"Units with a count: {len(zones.count):,}",
        f"{results.origin(year).capitalize()} {results.unit} per km² of each unit's whole area.",
    )


def _levels(map_data: MapData) -> Table:
    results, rows = map_data.results, []
    for year, census in results.censuses.items():
        tiers = zip(census.counts.hierarchy.tiers, census.counts.counts, strict=True)
        for depth, (tier, counts) in enumerate(tiers):
            known = np.isfinite(counts)
            kept = "yes" if depth < census.counts.kept_tiers else "no"
            rows.append(
                [
                    *[results.label(year)] * bool(year),
                    tier.name,
                    number(len(counts)),
                    number(known.sum()),
                    number(np.median(np.bincount(tier.of_unit, census.unit_area))),
                    *([number(counts[known].sum()), kept] if known.any() else [UNKNOWN] * 2),
                ]
            )
    labels = ["Year"] * any(results.years) + ["Level"]
    figures = ["Units", "With a count", "Median km²", f"Sum ({results.unit})", "Kept"]
    return Table(f"Counts of {results.variable} by level", labels + figures, rows, len(labels))
