"""The methods by name. The Snakefile imports this, so it imports none of them."""

from dataclasses import dataclass
from typing import Literal

from censusgrid.errors import InputError


@dataclass(frozen=True)
class Method:
    module: str | None
    """The module whose `fit(task)` learns the density. Without one, density is uniform."""
    settings: str | None = None
    """The section of the config that `fit` receives."""
    stepwise: bool = False
    """Whether it runs at every resolution in turn, or at the finest alone."""
    residuals: Literal["difference", "ratio"] | None = None
    """How its kriged residuals join its density."""
    summarised: bool = False
    """Whether it learns from covariates averaged over units, as every stepwise method does."""
    absolute: bool = False
    """Whether its density is in counts per km², as a stepwise method's is, or only relative."""
    coefficients: bool = False
    """Whether its model has coefficients to map."""
    exact: bool = False
    """Whether its density meets every count by construction, and so leaves no residuals."""

    def steps(self, resolutions: list[int]) -> list[int]:
        return resolutions if self.stepwise else resolutions[-1:]


BASELINE = "areal"


def _learner(name: str) -> Method:
    return Method(f"censusgrid.fit.learners.{name}", "learners", summarised=True, absolute=True)


def _regression(name: str) -> Method:
    module = f"censusgrid.fit.regressions.{name}"
    return Method(module, "regressions", summarised=True, absolute=True, coefficients=True)


METHODS = {
    "blend": Method("censusgrid.fit.blend.method", "blend", residuals="ratio"),
    "rfrk": Method("censusgrid.fit.stepwise.forest", "stepwise", True, "difference"),
    "rf": Method("censusgrid.fit.stepwise.forest", "stepwise", True),
    "mlrk": Method("censusgrid.fit.stepwise.linear", "stepwise", True, "difference"),
    "mlr": Method("censusgrid.fit.stepwise.linear", "stepwise", True),
    "dasymetric_rf": _learner("forest"),
    "xgboost": _learner("boosted"),
    "cubist": _learner("committees"),
    "stack": _learner("stack"),
    "ols": _regression("ols"),
    "gwr": _regression("gwr"),
    "nngwr": _regression("nngwr"),
    "anngwr": _regression("anngwr"),
    "pycnophylactic": Method(
        "censusgrid.fit.pycnophylactic.method", "pycnophylactic", absolute=True, exact=True
    ),
    "weighted": Method("censusgrid.fit.weighted", "weighted"),
    # Not absolute, since a training grid may count another year, or another thing.
    "neural": Method("censusgrid.fit.neural.method", "neural"),
    "neural_staged": Method("censusgrid.fit.neural.method", "neural_staged"),
    BASELINE: Method(None),
}
ESTIMATOR = Method("censusgrid.fit.learners.estimator", summarised=True, absolute=True)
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
