"""Write GeoParquet a row group at a time, which geopandas cannot."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pyproj

from censusgrid.core.files import replacing

GEOMETRY = "geometry"


@contextmanager
def writing_polygons(
    path: str | Path,
    columns: list[tuple[str, pa.DataType]],
    crs: str,
    tags: Mapping[str, str] | None = None,
) -> Iterator[pq.ParquetWriter]:
    """For tables of these columns, and a last one of polygons as WKB."""
    described = {
        "encoding": "WKB",
        "geometry_types": ["Polygon"],
        "crs": pyproj.CRS(crs).to_json_dict(),
    }
    geo = {"version": "1.1.0", "primary_column": GEOMETRY, "columns": {GEOMETRY: described}}
    schema = pa.schema(
        [*columns, (GEOMETRY, pa.binary())], {**(tags or {}), "geo": json.dumps(geo)}
    )
    with (
        replacing(path) as draft,
        pq.ParquetWriter(draft, schema, compression="zstd", use_dictionary=False) as writer,
    ):
        yield writer
