"""Whether the errors of the models cluster."""

from collections import Counter

import numpy as np

from censusgrid.report.blocks import Block, Gallery, Note, Picture, Section, Table
from censusgrid.report.figure_writer import FigureWriter
from censusgrid.report.map_data import MapData
from censusgrid.report.maps import map_of_zones
from censusgrid.report.results import Results, Row, value
from censusgrid.report.scales import named_scale
from censusgrid.report.words import fixed, number, suffix
from censusgrid.report.zones import zone_name

_SIGNIFICANT = 0.05
_CLUSTERS = {
    "HH": ("high among high", "#b2182b"),
    "HL": ("high among low", "#f4a582"),
    "": ("no pattern", "#f6f4ee"),
    "LL": ("low among low", "#2166ac"),
    "LH": ("low among high", "#92c5de"),
}


def section(map_data: MapData, writer: FigureWriter) -> Section | None:
    results = map_data.results
    year = max(results.counted, default=0)
    rows = {row["method"]: row for row in results.rows("moran", year=year)}
    if not any(row["moran_i"] for row in rows.values()):
        return None
    blocks: list[Block] = [
        f"A residual is a unit's density of {results.variable} less what the model predicted, "
        "before kriging and rescaling. Moran's I says whether neighbours have like residuals: it "
        "is near 0 without a pattern, and rises towards 1 as errors cluster."
    ]
    if (own := rows.get(results.published)) and own["moran_i"]:
        blocks += [_verdict(results, year, own), Gallery([_map(map_data, writer, year)])]
    note = "The models saw these counts, so RMSE and R² tell the fit and not the accuracy."
    return Section("residuals", "Residuals", [*blocks, _table(results, year, rows), Note(note)])


def _verdict(results: Results, year: int, row: Row) -> str:
    moran, expected, p = (value(row, column) for column in ("moran_i", "expected_i", "p"))
    if not p < _SIGNIFICANT:
        meaning = "Chance could give that, so the errors show no clear pattern."
    elif moran > expected:
        meaning = "The errors cluster, so the model misses something that neighbours share."
    else:
        meaning = "Neighbours tend to err in opposite directions."
    return (
        f"For {results.published}{results.when(year)}, Moran's I is {fixed(moran, 2)}, where no "
        f"pattern would give {fixed(expected, 2)}. {meaning}"
    )


def _map(map_data: MapData, writer: FigureWriter, year: int) -> Picture:
    results = map_data.results
    found = {
        zone_name(row["level"], row["id"], row["remainder"] == "True"): row["cluster"]
        for row in results.rows("residuals", method=results.published, year=year)
    }
    codes = {cluster: code for code, cluster in enumerate(_CLUSTERS)}
    values = np.array(
        [codes[found[n]] if n in found else np.nan for n in map_data.zones(year).names]
    )
    tally, masked = Counter(found.values()), np.isnan(values)
    colours = {f"{name} ({tally[key]:,})": colour for key, (name, colour) in _CLUSTERS.items()}
    blank = f"no habitable land ({masked.sum():,})" if masked.any() else None
    scale = named_scale("a census unit's residual among those of its neighbours", colours, blank)
    return writer.write(
        map_of_zones(map_data, year, values, masked, scale),
        f"clusters{suffix(year)}",
        f"Clusters of residuals of {results.variable}{results.when(year)}",
        f"Local Moran's I of {results.published}, where p < {_SIGNIFICANT}",
        "A high residual is above the mean one: the model gives that unit too little. Even without "
        "any pattern, up to one unit in twenty is coloured. The published grid is rescaled to the "
        "counts that it keeps.",
    )


def _table(results: Results, year: int, by_method: dict[str, Row]) -> Table:
    rows = [
        [
            method,
            fixed(value(row, "moran_i"), 3),
            "< 0.001" if value(row, "p") < 0.001 else fixed(value(row, "p"), 3),
            number(value(row, "rmse")),
            fixed(value(row, "r2"), 2),
            number(value(row, "n")),
        ]
        for method, row in by_method.items()
    ]
    header = ["Method", "Moran's I", "p", f"RMSE ({results.unit} per km²)", "R²", "n"]
    return Table(f"Residuals by method{results.when(year)}", header, rows)
