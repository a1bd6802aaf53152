"""The kinds of covariate by name. The Snakefile imports this, so it imports none of them."""

from censusgrid.config.covariates import Covariate
from censusgrid.config.fields import undated
from censusgrid.retrieve.formats import is_vector

_FROM_RASTERS = {
    "raster": "level",
    "count": "count",
    "classes": "raster_classes",
    "terrain": "terrain",
}
_FROM_VECTORS = {
    "classes": "polygon_classes",
    "density": "density",
}


def module_of(spec: Covariate) -> str:
    """The module whose `renderer(spec, grid)` draws this covariate, once its year is chosen."""
    prefers_vectors = is_vector(undated(spec.path)[0])
    modules = _FROM_RASTERS | _FROM_VECTORS if prefers_vectors else _FROM_VECTORS | _FROM_RASTERS
    return f"censusgrid.covariates.{modules[spec.kind]}"
