"""Vector files, read in batches so that their size does not matter."""

import codecs
import io
import json
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import quote
from zipfile import BadZipFile, ZipFile

import geopandas as gpd
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from censusgrid.config.fields import undated
from censusgrid.config.sources import FileOptions
from censusgrid.core.coverage import Shapes
from censusgrid.errors import InputError, listing
from censusgrid.retrieve.coordinates import checked_crs
from censusgrid.retrieve.formats import is_parquet, is_pbf, is_vector
from censusgrid.retrieve.labels import SHAPE_COLUMN
from censusgrid.retrieve.ogr import BATCH_ROWS, EXACT_INTEGERS, read_layer
from censusgrid.retrieve.osm import read_pbf, read_theme, themes_in

_LONGEST_EDGE_DEGREES = 0.1
_WITH_ROW_COUNT = {".shp", ".gpkg", ".fgb"}
_UNREADABLE = UnicodeError, pa.ArrowException, DataSourceError, DataLayerError, BadZipFile, OSError
# GDAL warns when it cannot write beside a file, which it has no need to.
warnings.filterwarnings("ignore", "GFS file saving|.*Retrying with IMMUTABLE")


def read_batches(paths: Sequence[str], options: FileOptions) -> Iterator[gpd.GeoDataFrame]:
    """Every row, in its file's checked CRS. `attrs["source"]` names the file."""
    for path in paths:
        try:
            for batch in _parquet(path) if is_parquet(path) else _ogr(path, options):
                crs = checked_crs(options.crs or batch.crs, batch.total_bounds, path)
                batch = batch.set_crs(crs, allow_override=True).rename_geometry(SHAPE_COLUMN)
                batch.attrs["source"] = path
                yield batch
        except _UNREADABLE as error:
            if isinstance(error, UnicodeError) or "utf" in str(error).lower():
                raise InputError(f"The text of {path} is not UTF-8. Set `encoding`.") from None
            reason = str(error)
            # GDAL would go on to advise a prefix for the path, which a config cannot hold.
            if "not recognized as being in a supported" in reason:
                reason = "it is damaged, or a raster or a table, not points, lines or polygons."
            raise InputError(f"Cannot read {path} as a vector file: {reason}") from None
        except shapely.errors.GEOSException as error:
            raise InputError(f"{path} holds a malformed shape. Mend it: {error}") from None


def stated_rows(path: str, options: FileOptions) -> int:
    """As the header of a readable file has it, or 0 where only reading all would tell."""
    if is_parquet(path):
        return int(pq.read_metadata(path).num_rows)
    if Path(path).suffix.lower() in _WITH_ROW_COUNT:
        return max(int(pyogrio.read_info(path, layer=undated(options.layer))["features"]), 0)
    return 0


def check_all_read(path: str, rows: int) -> None:
    """GDAL skips, without a word, an entry of a GeoJSON file whose `type` is misspelt."""
    if Path(path).suffix.lower() not in {".geojson", ".json"}:
        return
    try:
        # Each object shrinks to its list of features, if any, so shapes are not held twice.
        entries = json.loads(Path(path).read_bytes(), object_hook=lambda each: each.get("features"))
    except ValueError:
        return
    if entries and len(entries) > rows:
        raise InputError(
            f"{path} lists {len(entries):,} features, of which only {rows:,} can be read. "
            'Give each `"type": "Feature"`, spelled so.'
        )


def projected(batch: gpd.GeoDataFrame, crs: str) -> Shapes:
    """Flat shapes in `crs`; None for those that are empty or have no place in it."""
    shapes = batch.geometry
    if shapes.has_z.any():
        shapes = shapes.force_2d()
    if shapes.crs.is_geographic:
        shapes = gpd.GeoSeries(_densified(shapes.to_numpy(copy=True)), crs=shapes.crs)
    result = shapes.to_crs(crs).to_numpy(copy=True)
    result[~np.isfinite(shapely.bounds(result)).all(axis=1)] = None
    return result


def repaired(polygons: Shapes) -> tuple[Shapes, int]:
    """Valid polygons, and how many were not."""
    invalid = ~shapely.is_valid(polygons)
    polygons = polygons.copy()
    polygons[invalid] = shapely.make_valid(
        polygons[invalid], method="structure", keep_collapsed=False
    )
    return polygons, int(invalid.sum())


def _densified(shapes: Shapes) -> Shapes:
    """A border along a parallel is a curve on the map, so long edges get more vertices."""
    west, _, east, _ = shapely.bounds(shapes).T
    long = (shapely.length(shapes) > _LONGEST_EDGE_DEGREES) & (shapely.area(shapes) > 0)
    # An edge across 180° would go round the globe, and GEOS drops parts of an invalid polygon.
    wide = long & (east - west > 180)
    long[wide] = [not _crosses_180(shape) for shape in shapes[wide]]
    long[long] = shapely.is_valid(shapes[long])
    shapes[long] = shapely.segmentize(shapes[long], _LONGEST_EDGE_DEGREES)
    return shapes


def _crosses_180(shape: shapely.Geometry) -> bool:
    """An edge from -180° to 180° does not: it is a whole parallel, as around a pole."""
    rings = shapely.get_rings(shapely.get_parts(shape))
    points, ring = shapely.get_coordinates(rings, return_index=True)
    steps = np.abs(np.diff(points[:, 0]))[np.diff(ring) == 0]
    return bool(((steps > 180) & (steps < 360 - _LONGEST_EDGE_DEGREES)).any())


def _ogr(path: str, options: FileOptions) -> Iterator[gpd.GeoDataFrame]:
    path = _within_zip(path) if path.lower().endswith(".zip") else path
    # GDAL would save the schema of a GML file beside it, and cannot through this prefix.
    readable = f"/vsicached?file={quote(path)}" if path.lower().endswith(".gml") else path
    layers = [name for name, geometry in pyogrio.list_layers(readable) if geometry]
    layer = undated(options.layer) or (layers[0] if len(layers) == 1 else None)
    themes = themes_in(path, layers)
    if layer is None or layer not in [*themes, *layers]:
        names = listing([*themes, *layers], limit=30) or "none"
        raise InputError(f"Set `layer` to one of the layers of {path}: {names}.")
    if layer in themes:
        return read_theme(path, layer, layers)
    if is_pbf(path):
        return read_pbf(path, layer)
    # GDAL silently ignores some of Python's spellings, such as latin-1.
    encoding = options.encoding and codecs.lookup(options.encoding).name.replace("_", "-")
    return read_layer(readable, layer, encoding=encoding)


def _within_zip(path: str) -> str:
    """GDAL finds only shapefiles at the top of a zip, but people zip a folder or a GeoPackage."""
    with ZipFile(path) as archive:
        members = [PurePosixPath(name) for name in archive.namelist()]
    # macOS adds a hidden twin of each file.
    members = [each for each in members if is_vector(each.name) and not each.name.startswith(".")]
    places = {str(each.parent if each.suffix.lower() == ".shp" else each) for each in members}
    if len(places) != 1 and "." not in places:
        found = listing(sorted(places)) or "nothing"
        raise InputError(f"{path} should hold one vector dataset, but holds {found}. Unpack it.")
    return path if "." in places else f"/vsizip/{path}/{places.pop()}"


def _parquet(path: str) -> Iterator[gpd.GeoDataFrame]:
    with pq.ParquetFile(Path(path)) as file:
        if b"geo" not in (file.schema_arrow.metadata or {}):
            raise InputError(f"{path} is plain Parquet. Save it as GeoParquet.")
        for batch in file.iter_batches(BATCH_ROWS):
            # geopandas decodes GeoParquet only from a file, so each batch becomes one.
            buffer = io.BytesIO()
            table = pa.Table.from_batches([batch], file.schema_arrow)
            pq.write_table(table, buffer, compression=None, use_dictionary=False)
            features = gpd.read_parquet(buffer, to_pandas_kwargs=EXACT_INTEGERS)
            yield features.reset_index(drop=features.index.name is None)
