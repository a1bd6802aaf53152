"""Where every file of a run lies, relative to its folder.

`{vintage}` is the year of a dated input, or `all`. `{fold}` is a validation fold, or `all`.
`{years}` is the one year that a fit sees, or `all`.
"""

from pathlib import Path

EVERY = "all"
TARGETS = ["downloads", "covariates", "grids", "tables", "report", "exports", "bundle", "all"]

WORK = "work"
VALUE, WINDOWS = ".pickle", ".windows"
"""The endings of what steps keep for each other: any small object, and arrays per window."""

FETCHED_FILES = "work/fetched/{key}"

GRID = "work/grid.json"
POLYGONS = "work/units/{vintage}/polygons.pickle"
HIERARCHY = "work/units/{vintage}/hierarchy.pickle"
ATTRIBUTES = "work/units/{vintage}/attributes.pickle"
UNIT_NOTES = "work/units/{vintage}/notes.pickle"
CUT = "work/cut/{vintage}/{tile}.windows"
PIECES = "work/pieces/{vintage}-{mask}/{tile}.windows"
MASK_NOTES = "work/pieces/{vintage}-{mask}/{tile}.pickle"
CENSUS = "work/census/{year}.pickle"
KNOWN_COUNTS = "work/known_counts/{fold}/{year}.pickle"
FOLDS = "work/folds/{year}.pickle"

COVARIATE = "results/covariates/{name}/{vintage}.tif"
COVARIATE_NOTES = "work/covariates/{name}/{vintage}.pickle"
FROM_COUNTS = "work/from_counts/{name}/{fold}/{year}.tif"
FROM_COUNTS_NOTES = "work/from_counts/{name}/{fold}/{year}.pickle"
SUMMARIES = "work/summaries/{fold}/{year}/{tile}.windows"

_STEP = "work/methods/{method}/{fold}/{resolution}m"
MODELS = _STEP + "/{years}/models.pickle"
FINDINGS = _STEP + "/{years}/findings.pickle"
TREND = _STEP + "/{year}/trend-{tile}.windows"
TREND_SUMS = _STEP + "/{year}/sums-{tile}.windows"
KRIGED = _STEP + "/{year}/kriged-{tile}.windows"
VARIOGRAM = _STEP + "/{year}/variogram-{tile}.pickle"
COUNTS = _STEP + "/{year}/counts-{tile}.windows"

RESULTS = "results"
CONTENTS = "results/study.json"
POPULATION = "results/grids/{method}/{year}/{resolution}m.tif"
OUTLINE = "results/outlines/{year}.parquet"
COEFFICIENTS = "results/coefficients/{method}/{year}.tif"
UNCORRECTED = "results/uncorrected/{method}/{year}.tif"
TOTALS = "work/totals/{method}/{year}.pickle"
CENSUS_SCORES = "work/scores/census/{method}/{year}.pickle"
REFERENCE_SCORES = "work/scores/reference/{name}/{year}.pickle"
TABLE = "results/tables/{table}.csv"
BUNDLE = "results/bundle/{name}.zip"
SUMMARY = "results/summary.txt"
REPORT = "results/report.html"
FIGURES = "results/figures"
FIGURES_LIST = "work/figures.pickle"

PRODUCT = "work/products/{name}/{year}/pieces.windows"
PRODUCT_SCORES = "work/products/{name}/{year}/scores.pickle"
PRODUCT_NOTES = "work/products/{name}/{year}/notes.pickle"
DIFFERENCES = "results/compare/{name}/{year}"
DIFFERENCES_LIST = "work/products/{name}/{year}/differences.pickle"

SDG_CELL_RASTER = "results/sdg/cells.tif"
SDG_LEVEL_RASTER = "results/sdg/levels/{level}.tif"
SDG_NOTES = "work/sdg/notes.pickle"

EXPORTS = "results/exports"
WHOLE = EXPORTS + "/{year}/whole_{resolution}m.tif"
CELLS = EXPORTS + "/{year}/cells_{resolution}m.parquet"
CELLS_CSV = EXPORTS + "/{year}/cells_{resolution}m.csv"

RECEIPTS = "receipts"
OUTDATED = RECEIPTS + "/outdated"
DEMO = "simulated_city"


class _Unfilled(dict[str, object]):
    def __missing__(self, name: str) -> str:
        return f"{{{name}}}"


def fill(pattern: str, **values: object) -> str:
    """Wildcards without a value stay."""
    return pattern.format_map(_Unfilled(values))


def within_results(path: str) -> str:
    """As it is in a bundle, or from the results folder."""
    return path.removeprefix(f"{RESULTS}/")


def shipped(name: str) -> Path:
    """A top-level folder of the repository, wherever the package is installed."""
    package = Path(__file__).parent
    root = package / "shipped"
    return (root if root.exists() else package.parents[1]) / name


def snakefile() -> str:
    """The path of the workflow's Snakefile, for the `snakefile` of a Snakemake `module` block.

    Examples
    --------
    >>> import censusgrid as cg
    >>> cg.snakefile().endswith("workflow/Snakefile")
    True
    """
    return str(shipped("workflow") / "Snakefile")
