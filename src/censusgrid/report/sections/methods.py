"""What each method is, and how well its model fits."""

from censusgrid.report.blocks import Block, Collapsible, Note, Section, Table
from censusgrid.report.figure_writer import FigureWriter
from censusgrid.report.map_data import MapData
from censusgrid.report.results import Results, Row, value
from censusgrid.report.words import UNKNOWN, fixed, length, number, percent

DESCRIPTIONS = {
    "blend": "Small neural networks that predict each cell and are judged on the sums over units; "
    "what they miss is kriged",
    "rfrk": "A random forest at each step to the finest cells, with its residuals kriged",
    "rf": "A random forest at each step from units to the finest cells",
    "mlrk": "A linear regression at each step to the finest cells, with its residuals kriged",
    "mlr": "A linear regression at each step from units to the finest cells",
    "dasymetric_rf": "A random forest of the units' log density, applied to the cells",
    "xgboost": "Boosted trees of the units' log density, applied to the cells",
    "cubist": "Rules, each with a linear model of the units' log density, applied to the cells",
    "stack": "A weighted sum of several learners of the units' log density",
    "ols": "One linear regression of the units' density for the whole study",
    "gwr": "A linear regression around each unit, in which nearer units weigh more",
    "nngwr": "A linear regression around each unit, with no negative coefficient",
    "anngwr": "A linear regression around each unit, narrowed until no coefficient is negative",
    "pycnophylactic": "Tobler's smoothest surface that keeps every count; it uses no covariate",
    "weighted": "In proportion to the layer or the class weights that the config names",
    "neural": "A neural network with one hidden layer, which reads each cell's covariates",
    "neural_staged": "Rounds of neural networks that also read the surroundings and the last round",
    "areal": "An even spread over each unit's habitable land",
}


def section(map_data: MapData, writer: FigureWriter) -> Section:
    results = map_data.results
    rows = [
        [method + " (published)" * (method == results.published), DESCRIPTIONS[method]]
        for method in results.contents.methods
    ]
    blocks: list[Block] = [
        f"A method says only where in a unit the {results.variable} is denser. Its estimate is "
        "then rescaled to the unit's count.",
        Table("The methods that were run", ["Method", "How it estimates density"], rows, labels=2),
    ]
    if learners := list(results.rows("learners", year=max(results.counted, default=0))):
        blocks += _learners(results, learners)
    if fits := list(results.rows("fits")):
        blocks.append(Collapsible("How well each step fits", [_fits(results, fits)]))
    return Section("methods", "Methods", blocks)


def _learners(results: Results, learners: list[Row]) -> list[Block]:
    year = results.counted[-1]
    out_of_bag = {row["method"]: value(row, "oob_r2") for row in results.rows("fits", year=year)}
    rows = [
        [
            row["method"],
            row["learner"],
            percent(value(row, "pct_mre")),
            fixed(value(row, "rmse"), 3),
            fixed(value(row, "r2"), 2),
            fixed(out_of_bag[row["method"]], 2) if row["learner"] == "dasymetric_rf" else UNKNOWN,
            UNKNOWN if row["learner"] == "stack" else fixed(value(row, "coefficient"), 2),
        ]
        for row in learners
    ]
    header = ["Method", "Learner", "Relative error", "RMSE", "R²", "Out-of-bag R²", "Weight"]
    return [
        Table(f"Errors of each learner in log density{results.when(year)}", header, rows, labels=2),
        Note(
            "Each unit is scored by a fit, or for out-of-bag R² by the trees, that did not see it. "
            "The weight is a learner's in the stack. These figures tell how well the densities of "
            "units are learned, and little about cells."
        ),
    ]


def _fits(results: Results, fits: list[Row]) -> Table:
    labels = ["Method"] + ["Year"] * any(results.years) + ["Step to"]
    scores = {"train_r2": "Training R²", "test_r2": "Test R²", "oob_r2": "Out-of-bag R²"}
    given = {column: name for column, name in scores.items() if any(row[column] for row in fits)}
    rows = [
        [
            row["method"],
            *[row["year"]] * any(results.years),
            length(int(row["resolution"])),
            number(value(row, "rows")),
            *(fixed(value(row, column), 2) for column in given),
        ]
        for row in fits
    ]
    caption = (
        f"Fits to the density of {results.variable}. Later steps learn from the step before, "
        "so their R² is no measure of accuracy"
    )
    return Table(caption, [*labels, "Rows", *given.values()], rows, len(labels))
