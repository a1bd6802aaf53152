"""Write a commented config, and try it with the readers that a run uses."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pydantic import ValidationError
from ruamel.yaml import YAML
from scipy.spatial import KDTree

from censusgrid.census.boundaries import read_rows, row_ids
from censusgrid.census.counts import counts_by_id
from censusgrid.commands.init.columns import Answers, Layout
from censusgrid.commands.init.joining import (
    Join,
    find_joins,
    may_be_chance,
    plausible,
    question,
)
from censusgrid.config.census import Boundaries, Counts
from censusgrid.config.study import Study
from censusgrid.core.ground import WORLD_CRS
from censusgrid.errors import InputError, listing
from censusgrid.io.labels import as_text, column
from censusgrid.io.tables.sheets import frame_sheet, read_sheets
from censusgrid.plan.timeline import resolve

_MOST_PARENTS = 2
_LARGE_STUDY_KM2 = 1_000_000
_PLAIN = re.compile(r"[^\W\d][\w./-]*( [\w./-]+)*|\.\.?/[\w./-]+")
_RESERVED = {"true", "false", "null", "yes", "no", "on", "off"}
_TAIL = """
# Without covariates, nothing tells where in a unit people live.
# These two lines download a set for any place; `censusgrid check` lists it first.
# covariates: open
# mask: {source: osm_water}
"""


def write_config(
    boundaries: Path,
    counts: Path,
    output: Path,
    options: Mapping[str, str | None],
    answers: Answers,
) -> str:
    """Returns what to tell the user. `options` are those of the boundary file."""
    if output.exists():
        raise InputError(f"{output} exists already. Name a new file with -o.")
    if absent := [path for path in (boundaries, counts) if not path.exists()]:
        raise InputError(f"{absent[0]} does not exist.")
    given = {name: value for name, value in options.items() if value}
    try:
        Counts(value="", encoding=answers.encoding)
        spec = Boundaries.model_validate({"boundaries": boundaries, **given})
    except ValidationError as error:
        raise InputError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
    rows, folder = read_rows(spec), output.absolute().parent
    attributes = pd.DataFrame(rows.drop(columns=rows.geometry.name))

    if counts.samefile(boundaries):
        layout = _own_layout(boundaries, attributes, answers)
        table = {name: value for name, value in layout.settings().items() if name != "id"}
    else:
        layout = _joined_layout(boundaries, counts, attributes, answers)
        table = {"path": _from(folder, counts)}
        if sheet := layout.join.sheet.title:
            table["sheet"] = sheet
        if answers.encoding != Answers.encoding:
            table["encoding"] = answers.encoding
        table |= layout.settings()

    census = [_line(2, "boundaries", _from(folder, boundaries))]
    census += [_line(2, *each) for each in given.items()]
    covered = layout.join.polygons.isin(layout.join.units)
    if not covered.all() and (where := _covered_part(attributes, covered)):
        census.append(_line(2, "where", where, "The part that the table covers."))
        rows, attributes = rows[covered], attributes[covered]
    head = [*_head(boundaries, layout.years(), rows), "", "census:", *census]
    head += _levels(rows, attributes, layout.join.unit_column)
    plain, skipping = (
        "\n".join([*head, *(_line(8, *each) for each in settings.items()), _TAIL])
        for settings in (table, table | {"extra_rows": "skip"})
    )
    text = skipping if answers.skips_extra_rows else plain
    return _try_and_write(text, skipping, output, counts, rows)


def _try_and_write(
    text: str, skipping: str, output: Path, counts: Path, rows: gpd.GeoDataFrame
) -> str:
    """`skipping` is the same config, but leaves out the rows without a polygon."""
    folder = output.absolute().parent
    try:
        totals = _trial(text, folder, rows)
    except InputError as problem:
        # Skipping is offered only if nothing else is amiss, since a misspelt id looks the same.
        try:
            totals = _trial(skipping, folder, rows)
        except InputError:
            _create(output, text)
            raise InputError(
                f"Wrote {output}, but it needs an edit before it runs:\n{problem}"
            ) from None
        outcome = " ".join(" ".join(totals).split()).replace(", as `extra_rows` says", "")
        raise question(
            f"{counts} has counts in rows without a polygon. Should they be left out? If they "
            "belong to a unit, replace `extra_rows` with `merge_into` in the config afterwards.",
            [("--skip-extra-rows", outcome)],
        ) from None
    _create(output, text)
    return "\n".join(
        [f"Wrote {output}. Check these totals:", *totals, f"Then: censusgrid run -c {output}"]
    )


def _joined_layout(
    boundaries: Path, counts: Path, attributes: pd.DataFrame, answers: Answers
) -> Layout:
    sheets = read_sheets(counts, answers.encoding, sheet=answers.sheet)
    found = find_joins(sheets, attributes)
    unit = answers.unit_id and column(attributes, answers.unit_id, str(boundaries)).name
    joins = [
        join
        for join in found
        if unit in (None, join.unit_column) and (not answers.id or join.is_on(answers.id))
    ]
    if not joins:
        examples = (f"{name} ({as_text(attributes[name]).iloc[0]})" for name in attributes)
        named = f" named {listing(answers.id)}" if answers.id else ""
        raise InputError(
            f"No column of {counts}{named} holds the ids or names that {boundaries} has in "
            f"{unit or listing(examples) or 'no column'}. Both files must be for the same units, "
            'and spell them alike but for case and spaces: "Kent" does not match "Kent County".'
        )
    best, *rivals = choices = plausible(joins)

    def layout(join: Join) -> Layout:
        others = (
            each
            for each in found
            if each.sheet is join.sheet and each.is_code and not each.is_serial
        )
        return Layout(join, answers, frozenset(c for each in others for c in each.columns))

    if rivals:
        raise _id_question(f"Which columns join {counts} to {boundaries}?", map(layout, choices))
    if not (answers.id or unit) and may_be_chance(best, found):
        raise _id_question(
            f"No column of {counts} matches {boundaries} but for small numbers, which may match "
            "by chance. Are they the ids of the same units?",
            [layout(best)],
        )
    return layout(best)


def _own_layout(boundaries: Path, attributes: pd.DataFrame, answers: Answers) -> Layout:
    """For counts in the boundaries, where each column matches itself."""
    names = list(attributes)
    unit = answers.unit_id or next(iter(answers.id), None)
    unit = unit and column(attributes, unit, str(boundaries)).name
    joins = [
        join
        for join in find_joins([frame_sheet(str(boundaries), attributes)], attributes)
        if join.columns == [names.index(join.unit_column)]
        and not join.pattern
        and (join.unit_column == unit if unit else join.is_code)
        and not join.is_on(answers.count)
    ]
    if not joins:
        raise InputError(f"{boundaries} needs --unit-id to name its ids, of: {listing(names, 30)}.")
    best = Layout(plausible(joins)[0], answers)
    # Polygons that share an id and a count may each state the count of their whole unit.
    coarser = [
        Layout(join, answers)
        for join in joins
        if join.units.nunique() < best.join.units.nunique()
        and (best.counts.groupby(join.units).nunique() <= 1).all()
        and best.counts.groupby(join.units).first().sum() < best.counts.sum()
    ]
    if coarser:
        raise question(
            f"Which column of {boundaries} holds the units that were counted?",
            (
                (
                    f"--unit-id {shlex.quote(each.join.unit_column)}",
                    f"{best.counts.groupby(each.join.units).first().sum():,.12g} in "
                    f"{each.join.units.nunique():,} units",
                )
                for each in [best, *coarser]
            ),
        )
    return best


def _id_question(what: str, layouts: Iterable[Layout]) -> InputError:
    def answer(layout: Layout) -> tuple[str, str]:
        join = layout.join
        words = ["--sheet", join.sheet.title] if join.sheet.title else []
        words += [word for each in join.columns for word in ("--id", join.name(each))]
        matched = f"{join.units.nunique():,} of {join.polygons.nunique():,} units"
        return shlex.join([*words, "--unit-id", join.unit_column]), matched + layout.total()

    return question(what, map(answer, layouts))


def _head(boundaries: Path, years: list[int], rows: gpd.GeoDataFrame) -> list[str]:
    is_large = rows.envelope.to_crs(WORLD_CRS).area.sum() > 2e6 * _LARGE_STUDY_KM2
    sizes = [1000] if is_large else [1000, 500, 100]
    undated_table = "# years: [2020]  # The table names none. Dated covariates need it."
    return [
        "# Proposed by `censusgrid init`. Paths are relative to this file.",
        _line(0, "name", boundaries.stem),
        "# variable: {name: GDP, unit: million euros}  # If the counts are not of people.",
        _line(0, "years", years) if years else undated_table,
        _line(0, "grid", {"resolutions": sizes}, "Cell sizes in metres."),
    ]


def _levels(rows: gpd.GeoDataFrame, attributes: pd.DataFrame, unit: str) -> list[str]:
    lines = ["  levels:  # From coarse to fine. Each id is a column of the boundaries."]
    parents = _parent_columns(rows, attributes, unit)
    for name, parent in zip(["region", "district"], parents, strict=False):
        number = attributes[parent].nunique()
        lines.append(f"    - {_flow({'name': name, 'id': parent})}  # {number:,} of them.")
    own = _line(6, "id", unit, f"{attributes[unit].nunique():,} of them.")
    return [*lines, "    - name: unit", own, "      counts:"]


def _parent_columns(rows: gpd.GeoDataFrame, attributes: pd.DataFrame, unit: str) -> list[str]:
    """From coarse to fine."""
    texts = attributes.apply(as_text)
    corners = np.nan_to_num(shapely.bounds(rows.geometry.values))
    centres = pd.DataFrame(corners[:, :2] + corners[:, 2:]).groupby(texts[unit].to_numpy()).mean()
    if len(centres) < 4:
        return []
    neighbour = KDTree(centres).query(centres, k=2)[1][:, 1]

    def is_regional(name: str) -> bool:
        """Unlike kinds of unit, such as "urban", regions keep neighbours together."""
        group = texts.groupby(unit)[name].first().loc[centres.index]
        chance = (group.value_counts(normalize=True) ** 2).sum()
        return bool((group.to_numpy() == group.to_numpy()[neighbour]).mean() > 0.4 + 0.6 * chance)

    chain = [unit]
    # Of two columns that group alike, the code is preferred to the name.
    for name in sorted(
        texts, key=lambda each: (-texts[each].nunique(), texts[each].str.len().max())
    ):
        if (
            1 < texts[name].nunique() <= texts[chain[-1]].nunique() / 2
            and (texts[name] != "").all()
            and texts.groupby(chain[-1])[name].nunique().max() == 1
            and is_regional(name)
        ):
            chain.append(name)
    return chain[_MOST_PARENTS:0:-1]


def _covered_part(attributes: pd.DataFrame, covered: pd.Series) -> dict[str, list[str]]:
    """A `where` that keeps just the covered rows, if a few values of one column do."""
    for name in attributes:
        texts = as_text(attributes[name])
        values = sorted(set(texts[covered]))
        if len(values) <= min(5, covered.sum() / 2) and not texts[~covered].isin(values).any():
            return {name: values}
    return {}


def _line(indent: int, setting: str, value: object, comment: str = "") -> str:
    return f"{' ' * indent}{setting}: {_flow(value)}" + f"  # {comment}" * bool(comment)


def _flow(value: object) -> str:
    """YAML on one line. Text is quoted unless every version of YAML reads it as text."""
    match value:
        case dict():
            return (
                "{" + ", ".join(f"{_flow(key)}: {_flow(each)}" for key, each in value.items()) + "}"
            )
        case list():
            return f"[{', '.join(map(_flow, value))}]"
        case str() if _PLAIN.fullmatch(value) and value.lower() not in _RESERVED:
            return value
    return json.dumps(value, ensure_ascii=False)


def _trial(text: str, folder: Path, rows: gpd.GeoDataFrame) -> list[str]:
    """A line for each year's total."""
    study = Study.model_validate(YAML(typ="safe", pure=True).load(text), context={"folder": folder})
    level, lines = study.census.levels[-1], []
    columns = level.id
    ids = sorted(set(row_ids(rows, columns)))
    for year in resolve(study).years:
        if spec := level.counts_in(year):
            counts, notes = counts_by_id(spec, year, ids, rows, columns)
            if unknown := [ids[index] for index in np.flatnonzero(np.isnan(counts))]:
                raise InputError(
                    f"No count is known for {listing(unknown)}. Fill them in, give a coarser "
                    "level its `counts` or, if a dash means 0, set `dash: zero`."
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
