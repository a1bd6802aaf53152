"""Choose the OpenStreetMap extract that holds the study."""

from typing import Any

import numpy as np
import shapely
from shapely.geometry import shape

from censusgrid.config.catalogue import GeofabrikRoute
from censusgrid.config.downloads import file_name
from censusgrid.retrieve.area import Area
from censusgrid.retrieve.cache import Cache
from censusgrid.retrieve.downloads import Remote
from censusgrid.retrieve.labels import suggestion
from censusgrid.retrieve.web import FetchError, Link

# A coarsely drawn border must not turn a country into its continent.
_ENOUGH = 0.995


def geofabrik_remotes(
    route: GeofabrikRoute, year: int | None, region: str | None, area: Area, cache: Cache
) -> tuple[list[Remote], list[str]]:
    regions, outlines = cache.answer(route.url, _regions)
    covered = {
        name: float(np.mean(shapely.intersects_xy(outline, *area.places.T)))
        for name, outline in outlines.items()
    }
    by_size = sorted(regions, key=lambda name: outlines[name].area)
    if region is None:
        if not (enough := [name for name in by_size if covered[name] >= _ENOUGH]):
            best = max(covered, key=covered.__getitem__)
            raise FetchError(f"No one extract holds the study. Set `region`, perhaps to {best}.")
        region = enough[0]
    elif region not in regions:
        raise FetchError(f"Geofabrik has no `region` '{region}'{suggestion(region, regions)}.")
    elif not covered[region]:
        raise FetchError(f"The `region` '{region}' misses the study area.")

    # A young region has no old snapshots, but those around it do. Its `parent` may skip the
    # country and be a continent, so they are tried by size.
    around = [name for name in by_size if covered[name] >= covered[region]]
    lineage = around[around.index(region) :]
    date = f"-{year % 100:02}0101." if year else "-latest."
    first, *others = (Link(regions[n]["urls"]["pbf"].replace("-latest.", date)) for n in lineage)
    outside = 1 - covered[region]
    note = f"{100 * outside:.2g} % of the study lies outside the extract {region}"
    return [Remote(first, file_name(first.url), fallbacks=tuple(others))], [note] * (outside > 0)


def _regions(index: Any) -> tuple[dict[str, Any], dict[str, shapely.Geometry]]:
    if not (features := {each["properties"]["id"]: each for each in index["features"]}):
        raise ValueError("no regions")
    outlines = {name: shape(each["geometry"]) for name, each in features.items()}
    return {name: each["properties"] for name, each in features.items()}, outlines
