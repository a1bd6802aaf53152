"""Everything that was filled, repaired or spread by area."""

from censusgrid.report.blocks import Block, Collapsible, Section, Table
from censusgrid.report.figure_writer import FigureWriter
from censusgrid.report.map_data import MapData
from censusgrid.report.results import value
from censusgrid.report.words import number

_MAX_ROWS = 500


def section(map_data: MapData, writer: FigureWriter) -> Section:
    results = map_data.results
    notes = [[row["subject"], row["note"]] for row in results.rows("notes")]
    blocks: list[Block] = [f"Nothing was filled or repaired to map the {results.variable}."]
    if notes:
        blocks = [
            f"What was filled, repaired, skipped or spread by area to map the {results.variable}.",
            _table("Notes of the run", ["Subject", "Note"], notes, 2, "notes"),
        ]
    spread = [
        [results.label(row["year"])] * any(results.years)
        + [f"{row['level']} {row['id']}", row["spread_by_area"], number(value(row, "grid"))]
        for row in results.rows("totals", method=results.published)
        if row["spread_by_area"]
    ]
    if spread:
        labels = ["Year"] * any(results.years) + ["Unit", "Why"]
        caption = f"Units whose {results.variable} {results.published} could not place"
        table = _table(caption, [*labels, f"Count ({results.unit})"], spread, len(labels), "totals")
        blocks.append(Collapsible(f"Units spread by area ({len(spread):,})", [table]))
    return Section("notes", "Repairs", blocks)


def _table(caption: str, header: list[str], rows: list[list[str]], labels: int, file: str) -> Table:
    if len(rows) > _MAX_ROWS:
        caption += f": the first {_MAX_ROWS} of the {len(rows):,} in tables/{file}.csv"
    return Table(caption, header, rows[:_MAX_ROWS], labels, holds_notes=file == "notes")
