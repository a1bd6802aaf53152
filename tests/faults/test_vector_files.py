"""Boundaries and features: how `where` chooses them, their limits, and what reading leaves."""

import io
import json
import tarfile
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from builders.geodata import box, write_features
from builders.layers import build
from builders.runs import write_times
from builders.studies import prepare_settings, settings_of_units

from censusgrid.census import boundaries
from censusgrid.census.boundaries import read_rows
from censusgrid.config.census import Boundaries
from censusgrid.errors import InputError
from censusgrid.retrieve import archives, ogr


def coded(path, codes):
    shapes = [box(100 * place, 0, 100 * place + 100, 100) for place in range(len(codes))]
    return write_features(path, shapes, {"code": codes})


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("split", ["batches", "files"])
@pytest.mark.parametrize(
    ("wanted", "chosen"),
    [
        ("010", ["010"]),
        ("10", ["10"]),
        ("7", ["07"]),
        ("lake", ["lake"]),
        ("old town", ["OLD  TOWN", "Old Town"]),
    ],
)
def test_where_chooses_alike_however_the_rows_are_split(
    tmp_path, monkeypatch, order, split, wanted, chosen
):
    codes = ["010", "Lake", "Old Town", "10", "07", "lake", "OLD  TOWN"][::order]
    paths = [coded(tmp_path / "a.gpkg", codes)]
    if split == "files":
        paths = [coded(tmp_path / "b.gpkg", codes[:3]), coded(tmp_path / "c.gpkg", codes[3:])]
    else:
        monkeypatch.setattr(ogr, "BATCH_ROWS", 3)
    assert sorted(read_rows(Boundaries(boundaries=paths, where={"code": wanted})).code) == chosen


def test_a_where_value_that_matches_nothing_is_noted(tmp_path):
    path = coded(tmp_path / "a.gpkg", ["lake", "river"])
    where = {"code": ["lake", "rivr"]}
    note = "`where` found no feature whose 'code' is 'rivr' (did you mean 'river'?)"
    assert build("classes", path, where=where).notes == [note]
    assert read_rows(Boundaries(boundaries=path, where=where)).attrs["notes"] == [note]


@pytest.mark.filterwarnings("ignore:GFS file saving")
@pytest.mark.parametrize("name", ["a.gml", "a.kml", "a.shp", "a.gpkg", "a.fgb", "a.geojson"])
def test_reading_writes_nothing_beside_a_file(tmp_path, name):
    folder = tmp_path / "南京 a&b%20"
    folder.mkdir()
    coded(folder / name, ["x"])
    (folder / "a.xsd").unlink(missing_ok=True)
    before = write_times(folder)
    assert len(read_rows(Boundaries(boundaries=folder / name))) == 1
    assert write_times(folder) == before


@pytest.mark.parametrize("name", ["z.gpkg", "z.shp", "z.zip"])
def test_boundaries_with_heights_and_an_empty_part(tmp_path, name):
    settings = settings_of_units(tmp_path, [box(0, 0, 1, 1)])
    shapes = [shapely.force_3d(box(0, 0, 1000, 500), 30), shapely.Polygon()]
    columns = {"unit": ["a", "a"], "people": [5, 5]}
    write_features(tmp_path / name.replace("zip", "shp"), shapes, columns)
    with zipfile.ZipFile(tmp_path / "z.zip", "w") as archive:
        for part in sorted(set(tmp_path.glob("z.*")) - {tmp_path / "z.zip"}):
            archive.write(part, f"folder/{part.name}")
    settings["census"]["boundaries"] = name
    assert prepare_settings(tmp_path, settings).years[2020].land.unit_area == pytest.approx([0.5])


def test_a_geojson_entry_that_gdal_skips_is_not_lost_in_silence(tmp_path):
    path = coded(tmp_path / "a.geojson", list("abc"))
    path.write_text(path.read_text().replace('"Feature"', '"feature"', 1))
    with pytest.raises(InputError, match=r"a\.geojson lists 3 features, of which only 2"):
        read_rows(Boundaries(boundaries=path))


def test_too_many_units_are_refused_from_the_header(tmp_path):
    shapes = pa.DictionaryArray.from_arrays(np.zeros(10**6, np.int8), [shapely.box(7, 5, 8, 6).wkb])
    column = {"encoding": "WKB", "geometry_types": []}
    geo = {"version": "1.0.0", "primary_column": "shape", "columns": {"shape": column}}
    table = pa.table({"shape": shapes})
    with pq.ParquetWriter(tmp_path / "a.parquet", table.schema, store_schema=False) as writer:
        for _ in range(12):
            writer.write_table(table)
        writer.add_key_value_metadata({"geo": json.dumps(geo)})
    with pytest.raises(InputError, match=r"12,000,000 polygons or more; the limit is 10,000,000"):
        read_rows(Boundaries(boundaries=tmp_path / "a.parquet"))


def test_only_the_chosen_units_count_towards_the_limit(tmp_path, monkeypatch):
    for module in (ogr, boundaries):
        monkeypatch.setattr(module, "BATCH_ROWS", 2)
    monkeypatch.setattr(boundaries, "MAX_ROWS", 2)
    path = coded(tmp_path / "a.gpkg", list("aabbbcc"))
    assert len(read_rows(Boundaries(boundaries=path, where={"code": "a"}))) == 2
    for where, count in [({}, 7), ({"code": "b"}, 3)]:
        with pytest.raises(InputError, match=f"has {count} polygons"):
            read_rows(Boundaries(boundaries=path, where=where))


def test_a_zip_past_the_limit_is_refused_before_anything_is_unpacked(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.tif", "a")
        archive.infolist()[0].file_size = 300 * 10**9
    with pytest.raises(InputError, match=r"unpacks to 300\.0 GB or more; the limit is 200 GB"):
        archives.unpack(tmp_path / "a.zip", "a.zip", tmp_path)
    assert not (tmp_path / "a.tif").exists()


def test_a_tarball_stops_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 1500)
    with tarfile.open(tmp_path / "a.tgz", "w:gz") as archive:
        for entry in map(tarfile.TarInfo, "ab"):
            entry.size = 1000
            archive.addfile(entry, io.BytesIO(bytes(1000)))
    with pytest.raises(InputError, match="the limit is"):
        archives.unpack(tmp_path / "a.tgz", "a.tgz", tmp_path)
    assert (tmp_path / "b").read_bytes() == b""
