"""A small study that uses every feature that the report shows."""

import numpy as np
import pandas as pd
import rasterio

from builders.geodata import CRS, write_raster
from builders.towns import random_town

GROUP = "<script>alert(1)</script>"


def town_with_features(folder, **settings):
    """2015 is interpolated, and the census of 2010 is repaired but not mapped."""
    town = random_town(folder, mask="vector", known_share=0.7, years=(2020,))
    streets = town.streets[2020]
    young = np.floor(streets.people * np.linspace(0.1, 0.4, len(streets)))
    table = pd.DataFrame({"street": streets.street, "young": young, "old": streets.people - young})
    table = table.assign(people=streets.people)
    table.loc[~streets.known, ["young", "old", "people"]] = np.nan
    table.to_csv(folder / "streets_2020.csv", index=False)

    extras = {"street": ["homeless", "annex"], "young": 1, "old": 2, "people": 3}
    half = streets.people // 2
    earlier = table.assign(people=half, young=half // 2, old=half - half // 2)
    pd.concat([earlier, pd.DataFrame(extras)]).to_csv(folder / "streets_2010.csv", index=False)
    districts = (half + 1).groupby(streets.district).sum()
    districts.to_csv(folder / "districts_2010.csv")

    with rasterio.open(folder / "lights.tif") as raster:
        lights, transform = raster.read(1), raster.transform
    for year, values in {2015: (lights - 10) / 100, 2020: (lights / 60) ** 2}.items():
        write_raster(folder / f"built_{year}.tif", values.clip(0), transform)

    census = town.settings["census"] | {"boundaries": "streets_2020.gpkg"}
    for level in census["levels"]:
        level["counts"]["path"][2010] = f"{level['name']}s_2010.csv"
    census["levels"][1]["counts"] |= {
        "breakdowns": {"age": {GROUP: "young", "=1+1": "old"}},
        "skip_ids": ["homeless"],
        "merge_into": {"annex": "s2020-001"},
    }
    built = {"kind": "raster", "path": {2015: "built_2015.tif", 2020: "built_2020.tif"}}
    town.settings.update(
        {
            "years": [2015, 2020],
            "census": census | {"mismatch": "trust_parent"},
            "grid": {"crs": CRS, "resolutions": [100]},
            "covariates": {"built": built},
            "methods": ["gwr"],
            "validation": {"methods": []},
            "compare": {"其他": {"path": "noise.tif"}},
            "sdg": {"unit": "share"},
        }
        | settings
    )
    return town
