"""Settings of `weighted`."""

from collections.abc import Collection
from typing import Self

from pydantic import NonNegativeFloat, model_validator

from censusgrid.config.fields import Section
from censusgrid.config.lineage import Covariates, layers_of, no_such
from censusgrid.errors import listing

_EXAMPLE = """\
weighted: the method needs a weight. State a layer, or a weight per class:
    weighted: {by: lights}
    weighted: {by: cover, classes: {urban: 20, farmland: 1}}"""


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
        for name in self.classes:
            if name not in classes:
                raise ValueError(f"weighted.classes: {no_such('class', name, classes)}")
        return {prefix + name: weight for name, weight in sorted(self.classes.items())}


def check_weight(settings: Weighted | None, covariates: Covariates) -> None:
    """As far as the config can tell. The fit checks the layers that only the data name."""
    if settings is None:
        raise ValueError(_EXAMPLE)
    name = settings.by.partition(".")[0]
    if name not in covariates:
        raise ValueError(f"weighted.by: {no_such('covariate', name, covariates)}")
    if covariates[name].intermediate:
        raise ValueError(f"weighted.by: '{name}' is `intermediate`, so no method may use it")
    if layers := layers_of(name, covariates):
        settings.weights(layers)
