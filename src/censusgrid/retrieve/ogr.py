"""One layer of a file that GDAL reads, in batches."""

from collections.abc import Iterator
from typing import Any

import geopandas as gpd
import pyogrio

BATCH_ROWS = 65_536
# As floats, long ids in a column with a gap would lose digits.
EXACT_INTEGERS = {"integer_object_nulls": True}


def read_layer(path: str, layer: str, **options: Any) -> Iterator[gpd.GeoDataFrame]:
    with pyogrio.open_arrow(
        path, layer=layer, batch_size=BATCH_ROWS, use_pyarrow=True, **options
    ) as (_, reader):
        for batch in reader:
            batch.validate(full=True)
            yield gpd.GeoDataFrame.from_arrow(batch, to_pandas_kwargs=EXACT_INTEGERS)
