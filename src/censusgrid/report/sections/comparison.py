"""The published grid beside other products: which is more accurate, and where they differ."""

from collections.abc import Iterator, Sequence

from censusgrid.report.blocks import Block, Collapsible, Note, Section, Table
from censusgrid.report.figure_writer import FigureWriter
from censusgrid.report.map_data import MapData
from censusgrid.report.results import Results, Row, value
from censusgrid.report.sections.agreement import agreement, product_name
from censusgrid.report.words import SPACE, area, fixed, length, number, percent

Contest = dict[str, Row]
"""The rows of one scoring, by measure."""

_CAVEATS = (
    "A product that is itself made from censuses, as WorldPop and GHS-POP are, may have seen the "
    "hidden counts, which favours it. Moving its pixels onto this grid blurs it, and a file of "
    "another year or of daytime presence counts as error, which favours {method}."
)
_BLURRED = (
    " In the rows marked “blurred alike”, {method} went through the product's pixels too. Quote "
    "those, unless the cells are as large as the pixels: the fair figure then lies between the two."
)


def section(map_data: MapData, writer: FigureWriter) -> Section | None:
    results = map_data.results
    if not results.differences:
        return None
    return Section("comparison", "Comparison", [*accuracy(results), *agreement(map_data, writer)])


def accuracy(results: Results) -> list[Block]:
    contests = _contests(results)
    held_out = _finest([each for each in contests if each["mae"]["protocol"] == "held_out"])
    references = [each for each in contests if each["mae"]["protocol"] != "held_out"]
    blocks: list[Block] = [
        f"Each product was rescaled to the same totals that {results.published} was given, and "
        "both were scored on the same counts below those totals. An improvement is the share of "
        f"the product's error that {results.published} avoids; a negative one means that the "
        "product is better."
        if contests
        else "No hidden counts and no reference could be scored, so nothing here says which is "
        "more accurate."
    ]
    if held_out:
        latest, earlier = _by_age(held_out)
        blocks += [*(_verdict(results, each) for each in latest), _held_out(results, latest)]
        blocks += [Collapsible("Earlier years", [_held_out(results, earlier)])] if earlier else []
    if references:
        latest, earlier = _by_age(references)
        blocks.append(_references(results, latest))
        blocks += [Collapsible("Earlier years", [_references(results, earlier)])] if earlier else []
    if contests:
        caveats = _CAVEATS + _BLURRED * any(map(_is_blurred, references))
        blocks.append(Note(caveats.format(method=results.published)))
    return blocks


def _contests(results: Results) -> list[Contest]:
    found: dict[tuple[str, ...], Contest] = {}
    for row in results.rows("comparison", method=results.published):
        key = tuple(row[each] for each in ("product", "year", "protocol", "against", "resolution"))
        found.setdefault(key, {})[row["measure"]] = row

    def order(contest: Contest) -> tuple[str, str, str, float]:
        row = contest["mae"]
        return row["year"], row["product"], row["against"], value(row, "resolution")

    return sorted(found.values(), key=order)


def _finest(contests: Sequence[Contest]) -> list[Contest]:
    """Per product and year. They come from fine to coarse."""
    found: dict[tuple[str, str], Contest] = {}
    for each in contests:
        found.setdefault((each["mae"]["product"], each["mae"]["year"]), each)
    return list(found.values())


def _by_age(contests: Sequence[Contest]) -> tuple[list[Contest], list[Contest]]:
    """Those of the last year, and the others."""
    last = contests[-1]["mae"]["year"]
    return (
        [each for each in contests if each["mae"]["year"] == last],
        [each for each in contests if each["mae"]["year"] != last],
    )


def _is_blurred(contest: Contest) -> bool:
    return contest["mae"]["protocol"] == "reference_blurred"


def _verdict(results: Results, contest: Contest) -> str:
    row = contest["pct_misplaced"]
    return (
        f"Among {number(value(row, 'n'))} hidden units of about {area(value(row, 'unit_km2'))}, "
        f"{results.published} misplaces {percent(value(row, 'of_method'))} of the "
        f"{results.variable}{results.when(int(row['year']))}, and “{product_name(row)}” "
        f"{percent(value(row, 'of_product'))}."
    )


def _figure(row: Row, column: str) -> str:
    if row["measure"] == "r2":
        return fixed(value(row, column), 2)
    return (percent if row["measure"].startswith("pct_") else number)(value(row, column))


def _improvement(row: Row) -> str:
    """R² has no error to take a share of."""
    if row["measure"] == "r2":
        return "+" * (value(row, "improvement") > 0) + _figure(row, "improvement")
    return "+" * (value(row, "pct_improvement") > 0) + percent(value(row, "pct_improvement"))


def _held_out(results: Results, contests: Sequence[Contest]) -> Table:
    dated, unit = any(results.years), results.unit
    measures = {"pct_misplaced": "Misplaced", "mae": f"MAE ({unit})", "rmse": f"RMSE ({unit})"}
    measures |= {"pct_rmse": "%RMSE", "r2": "R²"}

    def lines(contest: Contest) -> Iterator[list[str]]:
        rows = [contest[measure] for measure in measures]
        year, blank = [rows[0]["year"]] * dated, [""] * dated
        yield [*year, product_name(rows[0]), *(_figure(row, "of_product") for row in rows)]
        yield [*blank, results.published, *(_figure(row, "of_method") for row in rows)]
        yield [*blank, "Improvement", *map(_improvement, rows)]

    labels = ["Year"] * dated + ["Grid"]
    body = [line for contest in contests for line in lines(contest)]
    caption = f"Errors in hidden counts of {results.variable}, from the same totals"
    return Table(caption, [*labels, *measures.values()], body, len(labels))


def _references(results: Results, contests: Sequence[Contest]) -> Table:
    def line(contest: Contest) -> list[str]:
        first = contest["mae"]
        cells = length(int(first["resolution"])) + f", blurred{SPACE}alike" * _is_blurred(contest)
        labels = [*[results.label(first["year"])] * dated, product_name(first), first["against"]]
        return [*labels, cells] + [
            text
            for row in (contest["pct_misplaced"], contest["rmse"])
            for text in (_figure(row, "of_product"), _figure(row, "of_method"), _improvement(row))
        ]

    dated = any(results.years)
    labels = ["Year"] * dated + ["Product", "Reference", "Grid"]
    header = [
        text
        for measure in ("Misplaced", "RMSE")
        for text in (f"{measure}, product", f"{measure}, {results.published}", "Improvement")
    ]
    caption = f"Errors in {results.variable} against the reference. RMSE is in {results.unit}"
    return Table(caption, labels + header, list(map(line, contests)), len(labels))
