"""The methods by name, and their settings. The Snakefile imports this, so it imports no method."""

from collections.abc import Collection
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from censusgrid.config.derived import Covariates, layers_of
from censusgrid.config.fields import OneOrMore, Section, check_among, distinct, no_such
from censusgrid.config.sources import Source
from censusgrid.errors import InputError, listing

Learner = Literal["dasymetric_rf", "cubist", "xgboost"]
BASELINE = "areal"


class Search(Section):
    """Candidates to compare by out-of-bag error. A key left out is not searched."""

    trees: OneOrMore[PositiveInt] | None = None
    """Numbers of trees."""
    split_size: OneOrMore[PositiveInt] | None = None
    """Numbers of covariates tried per split."""
    bandwidth: OneOrMore[PositiveFloat] | None = None
    """Kernel radii in metres, compared at the first step."""


class Stepwise(Section):
    """Settings of `rfrk`, `rf`, `mlrk` and `mlr`. A list gives one value per step."""

    trees: PositiveInt = 50
    """Trees per forest. The article uses 500."""
    split_size: OneOrMore[PositiveInt] | None = None
    """Covariates tried per split. Default: a third. The article uses `[4, 2, 2]`."""
    bandwidth: PositiveFloat = 600.0
    """Radius in metres of the quartic kernel on points and lines. The article uses 2500."""
    keep: OneOrMore[PositiveInt] | None = None
    """Covariates kept. Default: by `min_importance`. The article keeps `[8, 7, 5]`."""
    min_importance: float = Field(default=5.0, ge=0, le=100)
    """Keep covariates above this percentage of the total importance, and at least three."""
    test_share: float = Field(default=0.25, gt=0, lt=1)
    """The share of rows held back for the test R²."""
    sample: int = Field(default=5_000, ge=100)
    """The most rows that a fit sees."""
    pool_years: bool = True
    """Fit one model to the units of all years at the first step."""
    # PyKrige's `hole-effect` is left out, since it is a valid variogram only along a line.
    variogram: Literal["exponential", "spherical", "gaussian", "linear", "power"] = "exponential"
    """The model of PyKrige that `rfrk` and `mlrk` fit to their residuals."""
    search: Search = Field(default_factory=Search)
    """An optional search that replaces `trees`, `split_size` or `bandwidth`."""

    def bandwidths(self) -> list[float]:
        return self.search.bandwidth or [self.bandwidth]


class Blend(Section):
    """Settings of `blend`."""

    members: int = Field(default=12, ge=1, le=500)
    """Networks in the mixture. More make the map depend less on the seed."""
    pool_years: bool = True
    """One model for all years. Without it, much of a map of change is noise from fitting anew."""


class Learners(Section):
    """Settings of `dasymetric_rf`, `xgboost`, `cubist` and `stack`."""

    trees: PositiveInt = 100
    """Trees in the forest. WorldPop uses 500."""
    split_share: float = Field(default=1.0, gt=0, le=1)
    """The share of the covariates that the forest tries per split."""
    rounds: PositiveInt = 100
    """XGBoost's trees."""
    depth: int = Field(default=4, ge=1, le=16)
    """The depth of XGBoost's trees."""
    rate: float = Field(default=0.05, gt=0, le=1)
    """XGBoost's learning rate."""
    committees: int = Field(default=10, ge=1, le=100)
    """Cubist's sets of rules."""
    stack: Annotated[list[Learner], Field(min_length=2), AfterValidator(distinct)] = Field(
        default=["dasymetric_rf", "cubist", "xgboost"]
    )
    """The learners that `stack` combines."""
    negative_weights: bool = False
    """Let `stack` give a learner a weight below zero, as the article's least squares does."""
    folds: int = Field(default=5, ge=2, le=100)
    """The folds of zones on which learners are scored and stacked."""
    sample: int = Field(default=5_000, ge=100)
    """The most zones that a fit sees."""
    pool_years: bool = True
    """Fit one model to each zone's mean over all census years."""


class Regressions(Section):
    """Settings of `ols`, `gwr`, `nngwr` and `anngwr`."""

    bandwidth: float | None = Field(default=None, ge=10)
    """The distance in metres at which a zone's weight is 1/e. Default: by cross-validation."""
    max_shrink: float = Field(default=30.0, ge=1, le=1000)
    """`anngwr` divides a zone's bandwidth by at most this. The article goes from 0.3 to 0.01."""
    neighbours: int = Field(default=12, ge=1, le=100)
    """The zones from which a cell takes its coefficients, by inverse distance weighting."""


class Pycnophylactic(Section):
    """Settings of `pycnophylactic`."""

    max_cells: int = Field(default=3_000_000, ge=100)
    """A study whose bounding box has more cells is solved on larger ones, and interpolated."""


class Weighted(Section):
    """Settings of `weighted`."""

    by: str
    """The covariate that gives the weight, or one of its layers as `covariate.layer`."""
    classes: dict[str, NonNegativeFloat] | None = None
    """A weight for each class of that covariate. Those left out weigh 0."""

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        if self.classes is not None and not any(self.classes.values()):
            raise ValueError("`classes` needs a weight above 0")
        return self

    def check_layer(self, covariates: Covariates) -> None:
        """As far as the config can tell. The fit checks the layers that only the data name."""
        name = self.by.partition(".")[0]
        check_among("weighted.by", "covariate", [name], covariates)
        if covariates[name].intermediate:
            raise ValueError(f"weighted.by: '{name}' is `intermediate`, so no method may use it")
        if layers := layers_of(name, covariates):
            self.weights(layers)

    def weights(self, layers: Collection[str]) -> dict[str, float]:
        """By layer. Raises `ValueError` unless `layers` has all that are named."""
        prefix = f"{self.by}."
        classes = [name.removeprefix(prefix) for name in layers if name.startswith(prefix)]
        if not classes and self.by not in layers:
            raise ValueError(f"weighted.by: {no_such('layer', self.by, layers)}")
        if self.classes is None:
            if len(classes) > 1:
                raise ValueError(
                    f"weighted.by: '{self.by}' has the layers {listing(classes, 40)}. Name one, "
                    f"as in `{prefix}{classes[0]}`, or weigh them under `classes`."
                )
            return {prefix + classes[0] if classes else self.by: 1.0}
        if not classes:
            raise ValueError(f"weighted.classes: '{self.by}' has no classes; leave the key out")
        check_among("weighted.classes", "class", self.classes, classes)
        return {prefix + name: weight for name, weight in sorted(self.classes.items())}


class Neural(Section):
    """Settings of `neural`."""

    neurons: int = Field(default=30, ge=1, le=1000)
    """The size of a network's hidden layer."""
    sample: int = Field(default=20_000, ge=1000, le=1_000_000)
    """About the most cells of one year that a network learns from."""
    pool_years: bool = True
    """Fit one model to the units of all census years, unless there is a `training_grid`."""


class NeuralStaged(Neural):
    """Settings of `neural_staged`."""

    rounds: int = Field(default=2, ge=1, le=20)
    """How often the estimate is fed back as an input."""


class TrainingGrid(Source):
    """A raster of counts per cell for part of the study area, in any CRS."""

    blanks: Literal["unknown", "empty"] | None = None
    """What a pixel without data means. Default: `unknown`; required if the raster has no 0."""


class Methods(Section):
    """The keys of a study that choose its methods, and a section of settings for each."""

    methods: Annotated[OneOrMore[str], AfterValidator(distinct)] = Field(default=["blend", "rfrk"])
    """The methods to run. The first is the one published."""
    control: str | None = None
    """Keep counts only down to this level. Finer ones still train the models."""
    blend: Blend = Field(default_factory=Blend)
    """Settings of the default method."""
    stepwise: Stepwise = Field(default_factory=Stepwise)
    """Settings of the stepwise methods."""
    learners: Learners = Field(default_factory=Learners)
    """Settings of the tree-based learners and their stack."""
    regressions: Regressions = Field(default_factory=Regressions)
    """Settings of `ols` and the geographically weighted regressions."""
    uncorrected: bool = False
    """Also write each model's density as it is before kriging and correction."""
    pycnophylactic: Pycnophylactic = Field(default_factory=Pycnophylactic)
    """Settings of Tobler's smooth surface."""
    weighted: Weighted | None = None
    """The weight by which `weighted` shares out the counts. That method requires it."""
    neural: Neural = Field(default_factory=Neural)
    """Settings of the perceptron."""
    neural_staged: NeuralStaged = Field(default_factory=NeuralStaged)
    """Settings of the staged perceptrons."""
    training_grid: TrainingGrid | None = None
    """Fine counts that `neural` and `neural_staged` learn from. Default: they learn from units."""

    def settings_of(self, method: str) -> Section | None:
        section = METHODS[method].settings
        return getattr(self, section) if section else None

    def check_methods(self, covariates: Covariates, levels: list[str]) -> None:
        check_among("methods", "method", self.methods, METHODS)
        check_among("control", "level", [] if self.control is None else [self.control], levels)
        # A stack that quietly went without Cubist would give other grids on another machine.
        used = {*self.methods, *self.learners.stack * ("stack" in self.methods)}
        if "cubist" in used and not find_spec("cubist"):
            advice = "Cubist is under the GPL and not installed. Run `pip install cubist`"
            if "cubist" not in self.methods:
                advice += ", or stack without it: `learners: {stack: [dasymetric_rf, xgboost]}`"
            raise ValueError(f"methods: {advice}")
        if "weighted" not in self.methods:
            return
        if self.weighted is None:
            raise ValueError(
                "weighted: the method needs a weight. State a layer, or a weight per class:\n"
                "    weighted: {by: lights}\n"
                "    weighted: {by: cover, classes: {urban: 20, farmland: 1}}"
            )
        self.weighted.check_layer(covariates)


@dataclass(frozen=True)
class Method:
    entry: str | None
    """`module:function` in `censusgrid.methods`, which learns the density. Default: uniform."""
    settings: str | None = None
    """The key of `Methods` whose section `fit` receives."""
    stepwise: bool = False
    """Whether it runs at every resolution in turn, or at the finest alone."""
    residuals: bool = False
    """Whether its residuals are kriged and added to its density."""
    summarised: bool = False
    """Whether it learns from covariates averaged over units, as every stepwise method does."""
    absolute: bool = False
    """Whether its density is in counts per km², as a stepwise method's is, or only relative."""
    coefficients: bool = False
    """Whether its model has coefficients to map."""
    exact: bool = False
    """Whether its density meets every count by construction, and so leaves no residuals."""

    @property
    def module(self) -> str | None:
        return self.entry and f"censusgrid.methods.{self.entry.partition(':')[0]}"

    def steps(self, resolutions: list[int]) -> list[int]:
        return resolutions if self.stepwise else resolutions[-1:]


def _learner(module: str, function: str = "fit") -> Method:
    return Method(f"learners.{module}:{function}", "learners", summarised=True, absolute=True)


def _regression(name: str) -> Method:
    entry = f"regressions.fitting:fit_{name}"
    return Method(entry, "regressions", summarised=True, absolute=True, coefficients=True)


METHODS = {
    "blend": Method("blend.mixture:fit", "blend"),
    "rfrk": Method("stepwise.fitting:fit_forest", "stepwise", True, residuals=True),
    "rf": Method("stepwise.fitting:fit_forest", "stepwise", True),
    "mlrk": Method("stepwise.fitting:fit_linear", "stepwise", True, residuals=True),
    "mlr": Method("stepwise.fitting:fit_linear", "stepwise", True),
    "dasymetric_rf": _learner("fitting", "fit_forest"),
    "xgboost": _learner("boosted"),
    "cubist": _learner("cubist"),
    "stack": _learner("stack"),
    "ols": _regression("ols"),
    "gwr": _regression("gwr"),
    "nngwr": _regression("nngwr"),
    "anngwr": _regression("anngwr"),
    "pycnophylactic": Method("pycnophylactic:fit", "pycnophylactic", absolute=True, exact=True),
    "weighted": Method("weighted:fit", "weighted"),
    # Not absolute, since a training grid may count another year, or another thing.
    "neural": Method("neural.fitting:fit", "neural"),
    "neural_staged": Method("neural.fitting:fit", "neural_staged"),
    BASELINE: Method(None),
}
ESTIMATOR = Method("learners.estimator:fit", summarised=True, absolute=True)
"""Any scikit-learn regressor, which `fit` receives as the task's settings."""


def method_for(method: object) -> Method:
    """The method that a name or a scikit-learn regressor stands for."""
    if isinstance(method, Method):
        return method
    if isinstance(method, str) and method in METHODS:
        return METHODS[method]
    if problem := _why_no_regressor(method):
        raise InputError(
            f"`method`: {problem}. Give a scikit-learn regressor, such as `Ridge()`, or one of "
            f"these names: {', '.join(METHODS)}."
        )
    return ESTIMATOR


def _why_no_regressor(method: object) -> str | None:
    name = type(method).__name__
    if isinstance(method, str):
        return f"there is no method {method!r}"
    if isinstance(method, type):
        return f"{method.__name__} is a class, and an instance is needed: `{method.__name__}()`"
    if not all(hasattr(method, each) for each in ("__sklearn_tags__", "fit", "predict")):
        return f"an object of type {name} is not a scikit-learn regressor"
    from sklearn.utils import get_tags

    kind = get_tags(method).estimator_type or "regressor"
    return None if kind == "regressor" else f"this {name} is a {kind}, and cannot learn a density"
