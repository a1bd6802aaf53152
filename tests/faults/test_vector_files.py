"""Boundaries and features: how `where` chooses them, their limits, and what reading leaves."""

import gzip
import io
import json
import struct
import tarfile
import zipfile
from itertools import product
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pytest
import shapely
from builders.geodata import CRS, X, Y, box, placed, write_features
from builders.layers import build
from builders.runs import write_times
from builders.studies import prepare_settings, settings_of_units

from censusgrid.census import boundaries
from censusgrid.census.boundaries import chosen_rows, read_rows
from censusgrid.config.census import Boundaries
from censusgrid.config.sources import FileOptions
from censusgrid.download import opening
from censusgrid.errors import InputError
from censusgrid.io import ogr
from censusgrid.io.vectors import as_vectors

PARTS = ["shp", "shx", "dbf", "gpkg", "sqlite", "fgb", "parquet", "gml", "kml", "csv", "map", "mif"]
PARTS += ["geojson", "geojsonl", "geojsons"]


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
    assert prepare_settings(tmp_path, settings).years[2020].partition.unit_area == pytest.approx(
        [0.5]
    )


def test_a_geojson_entry_that_gdal_skips_is_not_lost_in_silence(tmp_path):
    path = coded(tmp_path / "a.geojson", list("abc"))
    path.write_text(path.read_text().replace('"Feature"', '"feature"', 1))
    with pytest.raises(
        InputError, match=r"a\.geojson is damaged: it lists 3 features, of which only 2"
    ):
        read_rows(Boundaries(boundaries=path))


@pytest.mark.parametrize(
    ("note", "is_whole"),
    [
        ({"properties": {"exceededTransferLimit": True}}, False),
        ({"exceededTransferLimit": False}, True),
        ({"numberMatched": 5000, "numberReturned": 3}, False),
        ({"totalFeatures": 3}, True),
    ],
)
def test_the_first_page_of_a_server_s_layer_is_not_the_layer(tmp_path, note, is_whole):
    path = coded(tmp_path / "a.geojson", list("abc"))
    path.write_text(json.dumps(json.loads(path.read_text()) | note))
    if is_whole:
        assert len(rows_of(path)) == 3
    else:
        with pytest.raises(InputError, match="sent only the first 3 features"):
            rows_of(path)


def test_a_shapefile_zipped_with_its_description(tmp_path):
    coded(tmp_path / "a.shp", list("abc"))
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for part in tmp_path.glob("a.*"):
            archive.write(part, f"data/{part.name}")
        archive.writestr("data/metadata.json", "{}")
    assert len(rows_of(tmp_path / "all.zip")) == 3


def test_rows_that_say_that_they_have_no_place(tmp_path):
    (tmp_path / "a.csv").write_text("id,lon,lat\n#id,#geo+lon,#geo+lat\na,NA,NA\nb,9,49\n")
    assert list(rows_of(tmp_path / "a.csv").geometry) == [None, None, shapely.Point(9, 49)]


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
        opening.unpack(tmp_path / "a.zip", "a.zip", tmp_path)
    assert not (tmp_path / "a.tif").exists()


def test_a_tarball_stops_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "MAX_UNPACKED_BYTES", 1500)
    with tarfile.open(tmp_path / "a.tgz", "w:gz") as archive:
        for entry in map(tarfile.TarInfo, "ab"):
            entry.size = 1000
            archive.addfile(entry, io.BytesIO(bytes(1000)))
    with pytest.raises(InputError, match="the limit is"):
        opening.unpack(tmp_path / "a.tgz", "a.tgz", tmp_path)
    assert (tmp_path / "b").read_bytes() == b""


def rows_of(path, **options):
    return read_rows(Boundaries(boundaries=path, **options))


def cut_short(data):
    return data[: len(data) * 6 // 10 + 1]


def blanked(data):
    start, length = len(data) * 6 // 10, len(data) // 8
    return data[:start] + bytes(length) + data[start + length :]


def zipped(folder, members):
    with zipfile.ZipFile(folder / "packed.zip", "w") as archive:
        for member in members:
            archive.write(member, f"inner/{member.relative_to(folder)}")
    return folder / "packed.zip"


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("part", "damage"), [*product(PARTS, [cut_short, blanked]), ("gdb", cut_short)]
)
def test_damage_never_gives_part_of_the_features(tmp_path, part, damage):
    path = tmp_path / ("a." + {"shx": "shp", "dbf": "shp", "map": "tab"}.get(part, part))
    driver = {"gdb": "OpenFileGDB", "sqlite": "SQLite", "kml": "KML"}.get(part)
    options = {"GEOMETRY": "AS_WKT"} if part == "csv" else {"driver": driver}
    shapes = [box(left, 0, left + 1, 1) for left in range(1500)]
    write_features(path, shapes, {"code": [f"u{n}" for n in range(1500)]}, **options)
    crs = {"crs": CRS} if part == "csv" else {}
    assert rows_of(path, **crs).geometry.count() == 1500
    if part == "gdb":
        victim = max(path.glob("*.gdbtable"), key=lambda each: each.name)
    else:
        victim = path.with_suffix(f".{part}")
    victim.write_bytes(damage(victim.read_bytes()))
    with pytest.raises(InputError, match=path.name):
        rows_of(path, **crs)
    with pytest.raises(InputError, match=r"packed\.zip"):
        rows_of(zipped(tmp_path, sorted(tmp_path.rglob("*"))), **crs)


@pytest.mark.parametrize("damage", [cut_short, lambda data: data.replace(b"zzz", b"yyy")])
def test_a_damaged_zip_is_refused(tmp_path, damage):
    path = zipped(tmp_path, [coded(tmp_path / "a.gpkg", ["zzz"])])
    assert list(rows_of(path).code) == ["zzz"]
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=r"packed\.zip is damaged"):
        rows_of(path)


def test_a_gzipped_file_is_read_only_if_whole(tmp_path):
    text = coded(tmp_path / "a.geojsonl", list("abc")).read_bytes()
    (path := tmp_path / "a.geojsonl.gz").write_bytes(gzip.compress(text))
    assert build("classes", path).values.sum() == pytest.approx(3, rel=1e-3)
    path.write_bytes(cut_short(path.read_bytes()))
    with pytest.raises(InputError, match="is damaged"):
        rows_of(path)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ["a.geojson", "a.geojsonl"])
@pytest.mark.parametrize("slip", [('"Polygon"', '"Poligon"'), ('"b"', "b")])
def test_one_broken_feature_stops_a_layer(tmp_path, name, slip):
    path = coded(tmp_path / name, list("abc"))
    path.write_text(path.read_text().replace(*slip, 1))
    with pytest.raises(InputError, match=name):
        build("classes", path)


@pytest.mark.parametrize("name", ["a.shp", "a.gpkg", "a.geojson", "a.geojsonl", "a.parquet"])
def test_a_row_that_never_had_a_shape_is_no_damage(tmp_path, name):
    shapes = [box(0, 0, 100, 100), None, shapely.Polygon()]
    path = write_features(tmp_path / name, shapes, {"coordinates": list("abc")})
    built = build("classes", path)
    assert built.values.sum() == pytest.approx(1, rel=1e-3)
    assert "without a shape" in built.notes[0]


def test_a_deleted_row_of_a_shapefile_is_no_damage(tmp_path):
    path = coded(tmp_path / "a.shp", ["one", "two"])
    table = path.with_suffix(".dbf")
    table.write_bytes(table.read_bytes().replace(b" one", b"*one"))
    assert list(rows_of(path).code) == ["two"]


@pytest.mark.filterwarnings("ignore:Measured")
@pytest.mark.parametrize("more", [[], [5], [5, 6]], ids=["flat", "Z", "ZM"])
def test_arcs_become_short_edges(tmp_path, more):
    corners = [(X, Y + 500), (X + 1000, Y + 500), (X, Y + 500)]
    kind = {0: 0, 1: 1000, 2: 3000}[len(more)]
    disc = struct.pack("<BIIBII", 1, kind + 10, 1, 1, kind + 8, 3)
    disc += np.array([[*xy, *more] for xy in corners], "<f8").tobytes()
    wkb = np.array([disc, None, box(1500, 0, 1600, 100).wkb], object)
    pyogrio.raw.write(tmp_path / "a.gpkg", wkb, [], [], geometry_type="Unknown", crs=CRS)
    assert build("classes", tmp_path / "a.gpkg").values.sum() == pytest.approx(25 * np.pi + 1, 1e-3)


@pytest.mark.parametrize(
    "text",
    [
        "POLYGON M (({a} 1, {b} 1, {c} 1, {a} 1))",
        "GEOMETRYCOLLECTION (GEOMETRYCOLLECTION (POINT ({a}), POLYGON (({a}, {b}, {c}, {a}))))",
        "TIN Z ((({a} 1, {b} 1, {c} 1, {a} 1)), (({a} 1, {b} 1, {b} 9, {a} 1)))",
        "MULTISURFACE (CURVEPOLYGON (COMPOUNDCURVE (({a}, {b}), ({b}, {c}, {a}))))",
    ],
)
def test_any_kind_of_polygon_serves_as_a_unit_a_mask_and_a_layer(tmp_path, text):
    text = text.format(a=f"{X} {Y}", b=f"{X + 1000} {Y}", c=f"{X} {Y + 1000}")
    (path := tmp_path / "a.csv").write_text(f'unit,people,the_geom\na,5,"{text}"\n')
    assert build("classes", path, crs=CRS).values.sum() == pytest.approx(50)
    settings = settings_of_units(tmp_path, [box(0, 0, 2000, 1000)])
    masked = prepare_settings(tmp_path, settings | {"mask": {"path": "a.csv", "crs": CRS}})
    assert masked.years[2020].partition.unit_habitable == pytest.approx([1.5])
    settings["census"] |= {"boundaries": "a.csv", "crs": CRS}
    assert prepare_settings(tmp_path, settings).years[2020].partition.unit_area == pytest.approx(
        [0.5]
    )


@pytest.mark.parametrize("name", ["a.geojson", "a.parquet"])
def test_where_looks_into_lists(tmp_path, name):
    shapes = [box(left, 0, left + 100, 100) for left in (0, 100, 200)]
    columns = {"use": [["lake", "park"], ["park"], None], "tags": [{"a": 1}] * 3}
    features = gpd.GeoDataFrame(columns, geometry=shapes, crs=CRS).to_crs(4326)
    path = tmp_path / name
    features.to_parquet(path) if name == "a.parquet" else path.write_text(features.to_json())
    for use, cells in [("lake", 1), ("park", 2)]:
        assert build("classes", path, where={"use": use}).values.sum() == pytest.approx(cells, 1e-3)
    assert list(rows_of(path)[["use", "tags"]].nunique()) == [2, 1]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("id,longitude,latitude\n007,9.5,49.25\n  \n", {}),
        ("\ufeffLat;Lng;id\r\n49,25;9,5;007\r\n;;\r\n", {}),
        ("id\tstop_lat\tstop_lon\n007\t49.25\t9.5", {}),
        ("id,X,Y\n007,9.5,49.25\n", {"crs": "EPSG:4326"}),
        ("id,geometry\n007,POINT (9.5 49.25)\n", {"crs": "EPSG:4326"}),
        (f"id,geom\n007,{shapely.Point(9.5, 49.25).wkb_hex}\n", {"crs": "EPSG:4326"}),
        ("id,WKT,lon,lat\n007,POINT (9.5 49.25),1,2\n", {"crs": "EPSG:4326", "layer": "a"}),
        ("id,FromLon,FromLat,ToLon,ToLat\n007,1,2,9.5,49.25\n", {"layer": "ToLon,ToLat"}),
        ("id,Latitud,Longitud\n007,49.25,9.5\n", {"layer": "Latitud,Longitud"}),
    ],
)
def test_a_table_of_places(tmp_path, text, options):
    (tmp_path / "a.csv").write_text(text, encoding="utf-8", newline="")
    rows = rows_of(tmp_path / "a.csv", **options)
    assert (list(rows.id), rows.crs) == (["007"], "EPSG:4326")
    assert list(rows.geometry) == [shapely.Point(9.5, 49.25)]


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet"])
def test_a_spreadsheet_or_plain_parquet_of_places(tmp_path, name):
    table = pd.DataFrame({"lon": [9.5], "lat": [49]})
    (table.to_excel if name == "a.xlsx" else table.to_parquet)(tmp_path / name, index=False)
    assert list(rows_of(tmp_path / name).geometry) == [shapely.Point(9.5, 49)]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("id,x,y\na,9,49", "no coordinate system. Set `crs`"),
        ("id,wkt\na,POINT (9 49)", "no coordinate system. Set `crs`"),
        ("id,people\na,9", "has no geometry.*id, people"),
        ("lon,lat,x,y\n9,49,1,2", 'several ways.*"lon,lat", "x,y"'),
        ("lon,lat\n9,49\n9,", "'lat' holds '' in row 2"),
        ("lon,lat\n9°30,49", "'lon' holds '9°30' in row 1"),
        ("x;y\n500,000;49", "'x' holds '500,000'"),
        ("id,lon,lat\nHigh St,5,9,49", "Expected 3 columns, got 4"),
        ("lon,lat,id\n9,49,a\n9,4", "Expected 3 columns, got 2"),
        ("wkt\nPOINT (9 49)\nPOINT (9", "row 2.*whole shape"),
    ],
)
def test_a_table_that_leaves_a_doubt_is_refused(tmp_path, text, complaint):
    (tmp_path / "a.csv").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=rf"a\.csv.*{complaint}"):
        rows_of(tmp_path / "a.csv")


def test_features_in_memory_are_read_as_their_file_is(tmp_path):
    shapes = shapely.force_3d(placed(shapely.box([0, 100, 200], 0, [100, 200, 300], 100)), 9)
    columns = {"code": ["01", "02", "03"], "use": [["a"], ["b"], ["a", "b"]]}
    path = write_features(tmp_path / "a.parquet", shapes, columns, stored_in=4326)
    features = gpd.read_parquet(path).set_index("code")
    before = features.copy()
    rows = chosen_rows([as_vectors(features, "units")], FileOptions(where={"use": "a"}))
    pd.testing.assert_frame_equal(rows, rows_of(path, where={"use": "a"}))
    assert (list(rows.code), rows.attrs["source"]) == (["01", "03"], "`units`")
    pd.testing.assert_frame_equal(features, before)


@pytest.mark.parametrize("layer", ["roads", "points"])
def test_an_openstreetmap_file_that_is_cut_short_is_refused(tmp_path, layer):
    samples = list(Path(__file__).parents[3].glob("shared/formats/osm/*.pbf")) or pytest.skip(
        "no samples in ../shared"
    )
    (path := tmp_path / "a.osm.pbf").write_bytes(samples[0].read_bytes()[:-50])
    with pytest.raises(InputError, match="is damaged"):
        rows_of(path, layer=layer)
