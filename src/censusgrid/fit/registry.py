"""The methods by name. The Snakefile imports this, so it imports none of them."""

from dataclasses import dataclass
from typing import Literal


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

    def steps(self, resolutions: list[int]) -> list[int]:
        return resolutions if self.stepwise else resolutions[-1:]


BASELINE = "areal"

METHODS = {
    "blend": Method("censusgrid.fit.blend.method", "blend", residuals="ratio"),
    "rfrk": Method("censusgrid.fit.stepwise.forest", "stepwise", True, "difference"),
    "rf": Method("censusgrid.fit.stepwise.forest", "stepwise", True),
    "mlrk": Method("censusgrid.fit.stepwise.linear", "stepwise", True, "difference"),
    "mlr": Method("censusgrid.fit.stepwise.linear", "stepwise", True),
    "dasymetric_rf": Method("censusgrid.fit.learners.forest", "learners", summarised=True),
    "xgboost": Method("censusgrid.fit.learners.boosted", "learners", summarised=True),
    "cubist": Method("censusgrid.fit.learners.committees", "learners", summarised=True),
    "stack": Method("censusgrid.fit.learners.stack", "learners", summarised=True),
    BASELINE: Method(None),
}
