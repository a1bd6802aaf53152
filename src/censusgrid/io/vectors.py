"""Features from a file or from memory. Files come in batches, so their size does not matter."""

import codecs
import gzip
import io
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import TypeAlias
from urllib.parse import quote
from uuid import uuid4
from zipfile import BadZipFile, ZipFile

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from censusgrid.config.sources import FileOptions
from censusgrid.core.coverage import Shapes
from censusgrid.core.formats import is_csv, is_parquet, is_pbf, is_table, is_vector
from censusgrid.core.ground import checked_crs
from censusgrid.errors import InputError, lacks_space, listing
from censusgrid.io.antimeridian import LONGEST_EDGE_DEGREES, unwrapped
from censusgrid.io.damage import DamageError
from censusgrid.io.labels import SHAPE_COLUMN, hashable
from censusgrid.io.ogr import BATCH_ROWS, EXACT_INTEGERS, read_layer
from censusgrid.io.osm import layers_behind, read_pbf, read_theme, themes_in
from censusgrid.io.place_tables import read_csv, with_shapes

Vectors: TypeAlias = str | gpd.GeoDataFrame
"""A file's path, or features in memory. `attrs["source"]` is what messages call those."""

_WITH_ROW_COUNT = {".shp", ".gpkg", ".fgb"}
_BROKEN = DamageError, DataLayerError, pa.ArrowException, BadZipFile, zlib.error, EOFError
_DEFLATE64 = 9
_IN_MEMORY: dict[str, Vectors] = {}


def read_batches(sources: Sequence[Vectors], options: FileOptions) -> Iterator[gpd.GeoDataFrame]:
    """Every row, in its source's checked CRS. `attrs["source"]` names the source."""
    for source in map(_held, sources):
        name = name_of(source)
        for batch in _file(source, options) if isinstance(source, str) else _slices(source):
            if not (isinstance(source, str) or options.crs or batch.crs):
                raise InputError(f"{name} has no coordinate system. Give it one with `set_crs`.")
            crs = checked_crs(options.crs or batch.crs, batch.total_bounds, name)
            batch = batch.set_crs(crs, allow_override=True)
            if batch.active_geometry_name != SHAPE_COLUMN:
                batch = batch.rename_geometry(SHAPE_COLUMN)
            for index in np.flatnonzero(batch.dtypes == "object"):
                batch.isetitem(index, hashable(batch.iloc[:, index]))
            batch.attrs = {"source": name}
            yield batch


def as_vectors(given: object, argument: str) -> Vectors:
    """What a caller passed as `argument`, ready for `read_batches`. Theirs stays as it is."""
    if isinstance(given, str | os.PathLike):
        if not (path := Path(given).expanduser()).exists():
            raise InputError(f"{path} does not exist.")
        return str(path)
    if not isinstance(given, gpd.GeoDataFrame):
        hint = " Convert it with `geopandas.GeoDataFrame`." * isinstance(
            given, pd.DataFrame | pd.Series
        )
        raise InputError(
            f"`{argument}` must be a GeoDataFrame or a path, not {type(given).__name__}.{hint}"
        )
    if given.active_geometry_name not in given:
        raise InputError(f"`{argument}` has no geometry. Choose its column with `set_geometry`.")
    features = given.copy(deep=False)
    features.attrs = {"source": f"`{argument}`"}
    return features


@contextmanager
def held_in_memory(source: Vectors) -> Iterator[str]:
    """A path under which settings can name the features, as GDAL's /vsimem/ gives rasters one."""
    _IN_MEMORY[path := f"/vsimem/{uuid4()}/features.gpkg"] = source
    try:
        yield path
    finally:
        del _IN_MEMORY[path]


def _held(source: Vectors) -> Vectors:
    return _IN_MEMORY.get(source, source) if isinstance(source, str) else source


def name_of(source: Vectors) -> str:
    return source if isinstance(source, str) else source.attrs.get("source", "The GeoDataFrame")


def stated_rows(path: Vectors, options: FileOptions) -> int:
    """As the header of a readable file has it, or 0 where only reading all would tell."""
    if not isinstance(path := _held(path), str):
        return len(path)
    if is_parquet(path):
        return int(pq.read_metadata(path).num_rows)
    if Path(path).suffix.lower() in _WITH_ROW_COUNT:
        return max(int(pyogrio.read_info(path, layer=options.layer)["features"]), 0)
    return 0


def projected(batch: gpd.GeoDataFrame, crs: str) -> Shapes:
    """Flat shapes in `crs`; None for those that are empty or have no place in it."""
    shapes = batch.geometry
    if (shapely.get_coordinate_dimension(shapes.to_numpy()) > 2).any():
        shapes = shapes.force_2d()
    if shapes.crs.is_geographic:
        shapes = gpd.GeoSeries(_densified(unwrapped(shapes.to_numpy())), crs=shapes.crs)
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
    long = (shapely.length(shapes) > LONGEST_EDGE_DEGREES) & (shapely.area(shapes) > 0)
    # GEOS would drop parts of an invalid polygon.
    long[long] = shapely.is_valid(shapes[long])
    shapes[long] = shapely.segmentize(shapes[long], LONGEST_EDGE_DEGREES)
    return shapes


def _slices(features: gpd.GeoDataFrame) -> Iterator[gpd.GeoDataFrame]:
    for start in range(0, len(features), BATCH_ROWS):
        yield _index_as_columns(features.iloc[start : start + BATCH_ROWS])


def _index_as_columns(features: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """An index with a name often holds the ids."""
    named = [name for name in features.index.names if name is not None and name not in features]
    return (features.reset_index(named) if named else features).reset_index(drop=True)


def _file(path: str, options: FileOptions) -> Iterator[gpd.GeoDataFrame]:
    layer = options.layer
    try:
        with _unpacked(path, layer) as plain:
            if is_csv(plain):
                tables = read_csv(plain, options.encoding)
            elif is_parquet(plain):
                tables = _parquet(plain)
            else:
                tables, layer = _ogr(plain, path, layer, options.encoding)
            # GDAL calls the one layer of a table by the file's name.
            yield from with_shapes(
                tables, plain, path, None if layer == Path(plain).stem else layer
            )
    except shapely.errors.GEOSException as error:
        raise InputError(f"{path} holds a malformed shape. Mend it: {error}") from None
    except (*_BROKEN, DataSourceError, UnicodeError, OSError) as error:
        if lacks_space(error):
            raise
        raise InputError(_complaint(path, error)) from None


def _complaint(path: str, error: Exception) -> str:
    reason = str(error).rstrip(".")
    if isinstance(error, UnicodeError) or "invalid utf" in reason.lower():
        return f"The text of {path} is not UTF-8. Set `encoding`."
    if reason.startswith("CSV parse error"):
        return (
            f"{path} has a row that does not fit the headings ({reason}). Put the headings first, "
            "and quotes around text that holds the separator. Check that the file is whole."
        )
    if isinstance(error, _BROKEN):
        return f"{path} is damaged: {reason}. Mend it, or get a whole copy."
    # GDAL would go on to advise a prefix for the path, which a config cannot hold.
    if "not recognized as being in a supported" in reason:
        reason = "it is damaged, or a raster, not points, lines or polygons"
    return f"Cannot read {path} as a vector file: {reason}. Check that it is whole."


def _ogr(
    path: str, source: str, layer: str | None, encoding: str | None
) -> tuple[Iterator[pd.DataFrame], str | None]:
    """Also gives `layer` back if it is left to name the columns of a table."""
    # GDAL would save the schema of a GML file beside it, and cannot through this prefix.
    readable = f"/vsicached?file={quote(path)}" if path.lower().endswith(".gml") else path
    found = pyogrio.list_layers(readable)
    spatial = [name for name, geometry in found if geometry]
    layers = spatial or [name for name, _ in found]
    themes = themes_in(path, layers)
    if layer and layer in themes:
        return read_theme(path, layer, layers), None
    if layer not in layers and (len(layers) != 1 or (layer and spatial)):
        names = listing([*themes, *layers], limit=30) or "none"
        raise InputError(f"Set `layer` to one of the layers of {source}: {names}.")
    name, columns = (layer, None) if layer in layers else (layers[0], layer)
    if is_pbf(path):
        return read_pbf(path, str(name)), None
    # GDAL silently ignores some of Python's spellings, such as latin-1.
    encoding = encoding and codecs.lookup(encoding).name.replace("_", "-")
    return read_layer(readable, str(name), encoding=encoding), columns


@contextmanager
def _unpacked(path: str, layer: str | None) -> Iterator[str]:
    """Unpacking checks the checksums, which GDAL does not when it reads in place."""
    suffix = Path(path).suffix.lower()
    if suffix not in {".zip", ".gz"}:
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        if suffix == ".zip":
            yield _unzipped(path, layer, folder)
            return
        with gzip.open(path) as packed, Path(folder, Path(path).stem).open("wb") as plain:
            shutil.copyfileobj(packed, plain)
        yield plain.name


def _unzipped(path: str, layer: str | None, folder: str) -> str:
    with ZipFile(path) as archive:
        members = {PurePosixPath(each.filename): each for each in archive.infolist()}
        # macOS adds a hidden twin of each file.
        names = [name for name in members if not name.name.startswith(".")]
        place = _dataset_among(names, path)
        if any(each.compress_type == _DEFLATE64 for each in members.values()):
            # Windows packs large files so, which GDAL can read and Python cannot.
            return str(PurePosixPath(f"/vsizip/{{{path}}}", place))
        names = [name for name in names if name.is_relative_to(place.parent)]
        wanted = [name for name in names if layer and name.stem in layers_behind(layer)]
        is_of_shapefiles = place not in members or members[place].is_dir()
        chosen = wanted if wanted and is_of_shapefiles else names
        archive.extractall(folder, [members[name] for name in chosen])
    return str(Path(folder, *(part for part in place.parts if part not in {"/", ".."})))


def _dataset_among(names: list[PurePosixPath], path: str) -> PurePosixPath:
    """A file, a geodatabase or a folder of shapefiles. A table or JSON counts only if alone."""
    places = {name.parent for name in names if name.parent.suffix.lower() == ".gdb"}
    files = [name for name in names if is_vector(name.name)]
    spatial = [name for name in files if not is_table(name.name) and name.suffix != ".json"]
    places |= {name.parent if name.suffix.lower() == ".shp" else name for name in spatial}
    if PurePosixPath() in places:
        return PurePosixPath()
    places = places or {name for name in files if not is_table(name.name)} or set(files)
    if len(places) != 1:
        found = listing(sorted(places)) or "nothing"
        raise InputError(f"{path} should hold one vector dataset, but holds {found}. Unpack it.")
    return places.pop()


def _parquet(path: str) -> Iterator[pd.DataFrame]:
    with pq.ParquetFile(Path(path), page_checksum_verification=True) as file:
        rows = 0
        for batch in file.iter_batches(BATCH_ROWS):
            rows += len(batch)
            if b"geo" not in (file.schema_arrow.metadata or {}):
                yield batch.to_pandas(**EXACT_INTEGERS)
                continue
            # geopandas decodes GeoParquet only from a file, so each batch becomes one.
            buffer = io.BytesIO()
            table = pa.Table.from_batches([batch], file.schema_arrow)
            pq.write_table(table, buffer, compression=None, use_dictionary=False)
            yield _index_as_columns(gpd.read_parquet(buffer, to_pandas_kwargs=EXACT_INTEGERS))
        if rows < file.metadata.num_rows:
            raise DamageError(f"only {rows:,} of its {file.metadata.num_rows:,} rows can be read")
