"""Turn census counts per administrative unit into nested grids."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from censusgrid.api import cross_validate as cross_validate
    from censusgrid.api import disaggregate as disaggregate
    from censusgrid.api import regrid as regrid
    from censusgrid.api import transfer as transfer
    from censusgrid.config.loading import load_study as load_study
    from censusgrid.demo.city import simulated_city as simulated_city
    from censusgrid.errors import InputError as InputError
    from censusgrid.errors import ResultWarning as ResultWarning
    from censusgrid.layout import snakefile as snakefile
    from censusgrid.pipeline import prepare as prepare
    from censusgrid.results import open_grids as open_grids
    from censusgrid.zonal.totals import zonal_totals as zonal_totals

# Every job of the workflow imports this package, so a name is loaded only when it is first used.
_HOMES = {
    "disaggregate": "api",
    "cross_validate": "api",
    "transfer": "api",
    "zonal_totals": "zonal.totals",
    "regrid": "api",
    "open_grids": "results",
    "load_study": "config.loading",
    "prepare": "pipeline",
    "snakefile": "layout",
    "simulated_city": "demo.city",
    "InputError": "errors",
    "ResultWarning": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
