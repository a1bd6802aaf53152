"""Write a commented config, and try it with the readers that a run uses."""

import os
from collections.abc import Mapping
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
from ruamel.yaml import YAML

from censusgrid.census.boundaries import read_rows, row_ids
from censusgrid.census.counts import counts_by_id
from censusgrid.config.census import Boundaries
from censusgrid.config.fields import undated
from censusgrid.config.study import Study
from censusgrid.errors import InputError, listing
from censusgrid.propose.joining import Join, best_join, key
from censusgrid.propose.layout import Layout
from censusgrid.propose.levels import covered_part, parent_columns
from censusgrid.propose.lines import Setting, flow
from censusgrid.propose.sheets import frame_sheet, read_sheets
from censusgrid.retrieve.labels import as_text

_LARGE_STUDY_KM2 = 1_000_000
_EQUAL_AREA = "EPSG:6933"
_SKIP = Setting("extra_rows", "skip", "Some rows have no polygon. Check that none should have one.")


def write_config(
    boundaries: Path, counts: Path, output: Path, options: Mapping[str, str | None]
) -> str:
    """Returns what to tell the user. `options` are those of the boundary file."""
    if output.exists():
        raise InputError(f"{output} exists already. Name a new file with -o.")
    if absent := [path for path in (boundaries, counts) if not path.exists()]:
        raise InputError(f"{absent[0]} does not exist.")
    given = {name: value for name, value in options.items() if value}
    rows = read_rows(Boundaries.model_validate({"boundaries": boundaries, **given}))
    attributes = pd.DataFrame(rows.drop(columns=rows.geometry.name))
    in_boundaries = counts.samefile(boundaries)
    join = best_join(
        [frame_sheet(attributes)] if in_boundaries else read_sheets(counts), attributes
    )
    if join is None:
        examples = (f"{name} ({as_text(attributes[name]).iloc[0]})" for name in attributes)
        raise InputError(
            f"No column of {counts} holds the ids or names that {boundaries} has in "
            f"{listing(examples) or 'no column'}. Both files must be for the same units, and "
            'spell them alike but for case and spaces: "Kent" does not match "Kent County".'
        )

    layout, folder = Layout(join, str(counts)), output.absolute().parent
    census = [
        Setting("boundaries", _from(folder, boundaries)),
        *map(Setting, given, given.values()),
    ]
    covered = as_text(attributes[join.unit_column]).map(key).isin(join.units)
    if not covered.all() and (where := covered_part(attributes, covered)):
        census.append(Setting("where", where, "The part that the table covers."))
        rows, attributes = rows[covered], attributes[covered]
    table = [Setting("path", _from(folder, counts)), *layout.settings()]
    if in_boundaries:
        table = [each for each in table if each.key not in ("path", "id")]
    head = [*_head(boundaries, layout, rows), "", "census:", *(each.line(2) for each in census)]
    head += _levels(rows, attributes, join)

    # Rows are skipped only if nothing else is amiss, since two spellings of an id look the same.
    plain, skipping = (_text(head, settings) for settings in (table, [*table, _SKIP]))
    try:
        text, totals = plain, _trial(plain, folder, rows)
    except InputError as problem:
        try:
            text, totals = skipping, _trial(skipping, folder, rows)
        except InputError:
            _create(output, plain)
            raise InputError(
                f"Wrote {output}, but it needs an edit before it runs:\n{problem}"
            ) from None
    _create(output, text)
    return "\n".join(
        [f"Wrote {output}. Check these totals:", *totals, f"Then: censusgrid run -c {output}"]
    )


def _head(boundaries: Path, layout: Layout, rows: gpd.GeoDataFrame) -> list[str]:
    lines = ["# Proposed by `censusgrid init`. Paths are relative to this file."]
    lines.append(Setting("name", boundaries.stem).line(0))
    lines.append("# variable: {name: GDP, unit: million euros}  # If the counts are not of people.")
    if years := layout.chosen_years():
        more = f"The table has {len(layout.years())} years, from {layout.years()[0]}."
        lines.append(Setting("years", years, more * (years != layout.years())).line(0))
    else:
        lines.append("# years: [2020]  # The table names none. Dated covariates need it.")
    is_large = rows.envelope.to_crs(_EQUAL_AREA).area.sum() > 2e6 * _LARGE_STUDY_KM2
    sizes = [1000] if is_large else [1000, 500, 100]
    return [*lines, Setting("grid", {"resolutions": sizes}, "Cell sizes in metres.").line(0)]


def _levels(rows: gpd.GeoDataFrame, attributes: pd.DataFrame, join: Join) -> list[str]:
    lines = ["  levels:  # From coarse to fine. Each id is a column of the boundaries."]
    parents = parent_columns(rows, attributes, join.unit_column)
    for name, column in zip(["region", "district"], parents, strict=False):
        number = attributes[column].nunique()
        lines.append(f"    - {flow({'name': name, 'id': column})}  # {number:,} of them.")
    unit = Setting("id", join.unit_column, f"{attributes[join.unit_column].nunique():,} of them.")
    return [*lines, "    - name: unit", unit.line(6), "      counts:"]


def _text(head: list[str], table: list[Setting]) -> str:
    tail = [
        "",
        "# Without covariates, nothing tells where in a unit people live.",
        "# These two lines download a set for any place; `censusgrid check` lists it first.",
        "# covariates: open",
        "# mask: {source: osm_water}",
    ]
    return "\n".join([*head, *(each.line(8) for each in table), *tail, ""])


def _trial(text: str, folder: Path, rows: gpd.GeoDataFrame) -> list[str]:
    """A line for each year's total."""
    study = Study.model_validate(YAML(typ="safe", pure=True).load(text), context={"folder": folder})
    level, lines = study.census.levels[-1], []
    columns = undated(level.id)
    ids = sorted(set(row_ids(rows, columns)))
    for year in study.years:
        if spec := level.counts_in(year):
            counts, notes = counts_by_id(spec, year, ids, rows, columns)
            if unknown := [ids[index] for index in np.flatnonzero(np.isnan(counts))]:
                raise InputError(
                    f"No count is known for {listing(unknown)}. Fill them in, or give a coarser "
                    "level its `counts`."
                )
            lines.append(f"  {year or 'All'}: {counts.sum():,.10g} in {len(ids):,} units")
            lines += [f"    {note}" for note in notes]
    return lines


def _from(folder: Path, path: Path) -> str:
    relative = os.path.relpath(path, folder)
    return os.path.abspath(path) if relative.startswith("../../..") else relative  # noqa: PTH100


def _create(output: Path, text: str) -> None:
    try:
        with output.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror}.") from None
