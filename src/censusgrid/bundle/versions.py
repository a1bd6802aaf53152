"""The software that made the results, in the form that `pip install -r` reads."""

import platform
from importlib import metadata

import pyproj
import rasterio
import shapely
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

_EXTRAS = ("", "cubist", "modis")


def versions() -> str:
    native = {
        "Python": platform.python_version(),
        "GDAL": rasterio.__gdal_version__,
        "PROJ": pyproj.proj_version_str,
        "GEOS": shapely.geos_version_string,
    }
    lines = [f"# {name} {version}" for name, version in native.items()]
    lines += [f"{name}=={version}" for name, version in sorted(_packages().items())]
    return "\n".join([*lines, ""])


def _packages() -> dict[str, str]:
    """censusgrid and what it needs. What else is installed is the user's own affair."""
    installed = {canonicalize_name(each.name): each for each in metadata.distributions()}
    found: dict[str, str] = {}
    pending = ["censusgrid"]
    while pending:
        name = canonicalize_name(pending.pop())
        if name in found or name not in installed:
            continue
        found[name] = installed[name].version
        extras = _EXTRAS if name == "censusgrid" else [""]
        pending += [
            needed.name
            for needed in map(Requirement, installed[name].requires or [])
            if not needed.marker or any(needed.marker.evaluate({"extra": each}) for each in extras)
        ]
    return found
