"""The kinds of covariate by name. The Snakefile imports this, so it imports none of them."""

from censusgrid.config.covariates import ClassesCovariate, Covariate
from censusgrid.config.fields import undated
from censusgrid.retrieve.formats import is_vector

_MODULES = {"raster": "level", "principal_component": "component"}
"""Where the module does not have the name of its kind."""


def module_of(spec: Covariate) -> str:
    """The module whose `renderer` draws this covariate, once its year is chosen."""
    module = _MODULES.get(spec.kind, spec.kind)
    if isinstance(spec, ClassesCovariate):
        module = "polygon_classes" if is_vector(undated(spec.path)[0]) else "raster_classes"
    return f"censusgrid.covariates.{module}"
