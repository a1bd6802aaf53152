"""Columns of the boundaries that group the units into larger regions."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from censusgrid.retrieve.labels import as_text

_MOST_PARENTS = 2


def parent_columns(rows: gpd.GeoDataFrame, attributes: pd.DataFrame, unit: str) -> list[str]:
    """From coarse to fine."""
    texts = attributes.apply(as_text)
    corners = np.nan_to_num(shapely.bounds(rows.geometry.values))
    centres = pd.DataFrame(corners[:, :2] + corners[:, 2:]).groupby(texts[unit].to_numpy()).mean()
    if len(centres) < 4:
        return []
    neighbour = KDTree(centres).query(centres, k=2)[1][:, 1]

    def is_regional(name: str) -> bool:
        """Unlike kinds of unit, such as "urban", regions keep neighbours together."""
        group = texts.groupby(unit)[name].first().loc[centres.index]
        chance = (group.value_counts(normalize=True) ** 2).sum()
        return bool((group.to_numpy() == group.to_numpy()[neighbour]).mean() > 0.4 + 0.6 * chance)

    chain = [unit]
    # Of two columns that group alike, the code is preferred to the name.
    for name in sorted(
        texts, key=lambda each: (-texts[each].nunique(), texts[each].str.len().max())
    ):
        if (
            1 < texts[name].nunique() <= texts[chain[-1]].nunique() / 2
            and (texts[name] != "").all()
            and texts.groupby(chain[-1])[name].nunique().max() == 1
            and is_regional(name)
        ):
            chain.append(name)
    return chain[_MOST_PARENTS:0:-1]


def covered_part(attributes: pd.DataFrame, covered: pd.Series) -> dict[str, list[str]]:
    """A `where` that keeps just the covered rows, if a few values of one column do."""
    for name in attributes:
        texts = as_text(attributes[name])
        values = sorted(set(texts[covered]))
        if len(values) <= min(5, covered.sum() / 2) and not texts[~covered].isin(values).any():
            return {name: values}
    return {}
