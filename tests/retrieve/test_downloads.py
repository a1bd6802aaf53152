"""`url`, from the config to the files in place."""

import functools
import gzip
import hashlib
import io
import json
import shutil
import socket
import subprocess
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import rasterio.shutil
import shapely
from builders.studies import plan_of
from loopback import Reply, Server, as_json
from open_services import geotiff, zipped
from rasterio.transform import from_origin

from censusgrid.commands.check import fetch_all, located
from censusgrid.config.downloads import digest
from censusgrid.config.study import Study
from censusgrid.download import files, web
from censusgrid.download.cache import Cache, tabulate
from censusgrid.errors import InputError


def noise(seed=0, rows=500):
    values = np.random.default_rng(seed).integers(0, 256, (rows, 1000), np.uint8)
    return geotiff(values, 4326, from_origin(0, 50, 1e-3, 1e-3))


DATA, OTHER = noise(), noise(1)
SHA256 = hashlib.sha256(DATA).hexdigest()
CENSUS = {"boundaries": "a.gpkg", "levels": [{"name": "a", "id": "a", "counts": {"value": "n"}}]}


def study_of(years=(2020,), **mask):
    return Study.model_validate({"census": CENSUS, "years": [*years], "mask": mask}, context={})


@pytest.fixture
def fetch(tmp_path):
    def read(run="run", **settings):
        """The bytes of each file that a job would be given."""
        study = study_of(**settings)
        fetch_all(plan_of(study).downloads, tmp_path / run, Cache.from_environment())
        return [(tmp_path / path).read_bytes() for path in located(study.mask, tmp_path / run).path]

    return read


@functools.cache
def sample(name):
    """A whole file of the format."""
    if packed := {
        "a.tif": DATA,
        "a.zip": zipped({"a.tif": DATA}),
        "a.tgz": tarball({"a.tif": DATA}),
        "a.tif.gz": gzip.compress(DATA),
    }.get(name):
        return packed
    places = shapely.points(np.random.default_rng(0).uniform(0, 50, (3000, 2)))
    frame = gpd.GeoDataFrame({"n": range(3000)}, geometry=places, crs=4326)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        if path.suffix == ".parquet":
            frame.to_parquet(path)
        elif path.suffix == ".nc":
            with rasterio.MemoryFile(DATA) as file:
                rasterio.shutil.copy(file.name, path, "netCDF")
        elif path.suffix == ".xlsx":
            frame[["n"]].to_excel(path)
        else:
            frame.to_file(path.with_suffix(".shp") if path.suffix in (".dbf", ".prj") else path)
        return path.read_bytes()


def tarball(files, link=None):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        if link:
            entry = tarfile.TarInfo(link[0])
            entry.type, entry.linkname = tarfile.SYMTYPE, link[1]
            archive.addfile(entry)
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def test_studies_share_one_download(server, fetch):
    url = server.serve("/a.tif", DATA)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda run: fetch(run, url=url), "abc")) == [[DATA]] * 3
    assert sum(request.sent for request in server.requests) == len(DATA)


def test_a_pinned_file_is_found_in_the_cache_under_any_url(server, fetch):
    fetch(url=server.serve("/a.tif", DATA), sha256=SHA256.upper())
    assert fetch(url=f"{server.root}/moved/b.tif", sha256=SHA256) == [DATA]
    assert len(server.requests) == 1


def test_a_truncated_cache_entry_is_downloaded_anew(server, fetch, cache):
    url = server.serve("/a.tif", DATA)
    fetch(url=url)
    next(cache.rglob("a.tif")).write_bytes(DATA[:9])
    assert fetch(url=url) == [DATA]


def test_pauses_double_unless_the_server_asks_for_longer(server, fetch, pauses):
    later = format_datetime(datetime.now(UTC) + timedelta(seconds=100), usegmt=True)
    asks = [Reply(429, headers={"Retry-After": each}) for each in ("30", later, "9999", "soon")]
    server.faults["/a.tif"] += [Reply(500), Reply(503), *asks]
    assert fetch(url=server.serve("/a.tif", DATA)) == [DATA]
    assert pauses == [1, 30, pytest.approx(90, abs=10), 300, 16]


@pytest.mark.parametrize("ranges", [True, False])
def test_a_dropped_transfer_is_completed(server, fetch, ranges):
    server.faults["/a.tif"] += ["drop", "drop"]
    server.without_ranges |= set() if ranges else {"/a.tif"}
    assert fetch(url=server.serve("/a.tif", DATA)) == [DATA]
    assert (server.requests[-1].sent < len(DATA)) == ranges


def test_a_transfer_that_advances_may_drop_more_often_than_the_limit(server, fetch):
    data = noise(rows=33_000)
    server.faults["/a.tif"] += ["drop"] * 8
    assert fetch(url=server.serve("/a.tif", data)) == [data]


def test_a_transfer_that_never_advances_is_given_up(server, fetch):
    server.faults["/a.tif"] += ["drop"] * 8
    server.without_ranges.add("/a.tif")
    with pytest.raises(InputError, match="dropped the connection, after 7"):
        fetch(url=server.serve("/a.tif", DATA))


def test_two_versions_of_a_file_are_not_spliced(server, fetch):
    versions = iter([DATA, OTHER])
    server.faults["/a.tif"].append("drop")
    assert fetch(url=server.serve("/a.tif", lambda _: next(versions))) == [OTHER]


@pytest.mark.parametrize(
    ("answer", "reason", "requests"),
    [
        (Reply(404), "answered 404", 1),
        (Reply(403), "netrc", 1),
        (Reply(502), "after 7 attempts", 7),
        (Reply(302, headers={"Location": "/a.tif?key=SECRET"}), "TooManyRedirects", 31),
        (Reply(200, b"<!DOCTYPE html>Log in", {"Content-Type": "text/html"}), "web page", 1),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS pointer", 1),
        (DATA[1:], f"not {SHA256}", 1),
    ],
    ids=["absent", "forbidden", "down", "loop", "form", "pointer", "changed"],
)
def test_a_failure_says_why_without_the_token(server, fetch, tmp_path, answer, reason, requests):
    url = server.serve("/a.tif", answer).replace("//", "//me:SECRET@") + "?key=SECRET"
    with pytest.raises(InputError, match=reason) as failure:
        fetch(url=url, sha256=SHA256)
    assert f"{server.root}/a.tif" in str(failure.value)
    assert "SECRET" not in str(failure.value)
    assert len(server.requests) == requests
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_size]


@pytest.mark.parametrize("indexed", [True, False])
def test_the_mirror_is_searched_by_checksum(server, fetch, tmp_path, monkeypatch, indexed):
    mirror, url = tmp_path / "mirror", f"{server.root}/a.tif"
    (mirror / "deep").mkdir(parents=True)
    (mirror / "a.tif").write_bytes(b"a namesake")
    (mirror / "deep/renamed").write_bytes(DATA)
    if indexed:
        (mirror / "index.csv").write_text(f"file,sha256,url\ndeep/renamed,{SHA256},{url}\n")
    monkeypatch.setenv("CENSUSGRID_MIRROR", str(mirror))
    assert fetch(url=url, sha256=None if indexed else SHA256) == [DATA]
    assert not server.requests


@pytest.mark.parametrize(
    ("name", "content", "member"),
    [
        ("a.zip", zipped({"in/a.tif": DATA, "notes.txt": "x"}), "**/*.tif"),
        ("a.tar.gz", tarball({"in/a.tif": DATA}), "in/a.tif"),
        ("a.tif.gz", gzip.compress(DATA), None),
        ("12345", DATA, "a.tif"),
        ("a%20%5B1%5D;.tif", DATA, None),
    ],
    ids=["zip", "tar", "gzip", "nameless", "odd name"],
)
def test_what_is_read_of_a_download(server, fetch, name, content, member):
    assert fetch(url=server.serve(f"/{name}", content), member=member) == [DATA]


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.zip", zipped({"../../../escaped.tif": DATA}), "lies outside"),
        ("a.tgz", tarball({"in/../../../../escaped.tif": DATA}), "lies outside"),
        ("a.tgz", tarball({"b.txt": b""}, link=("a.tif", "../../..")), "Set `member` to: b.txt"),
    ],
    ids=["zip path", "tar path", "link"],
)
def test_a_bad_archive_leaves_nothing(server, fetch, tmp_path, name, content, reason):
    with pytest.raises(InputError, match=reason):
        fetch(url=server.serve(f"/{name}", content), member="*.tif")
    assert not [*tmp_path.rglob("*.tif"), *(tmp_path / "run/work/fetched").iterdir()]


def test_a_shapefile_lies_with_its_parts(server, fetch, tmp_path):
    parts = {part: sample(f"a.{part}") for part in ("dbf", "shp", "prj")}
    urls = [server.serve(f"/a.{part}", content) for part, content in parts.items()]
    assert fetch(url=urls) == [parts["shp"]]
    assert {path.suffix for path in tmp_path.glob("run/*/*/*/a.*")} == {".dbf", ".shp", ".prj"}


REFUSALS = {
    "empty": Reply(200),
    "no content": Reply(204),
    "bot filter": Reply(202),
    "json": as_json({"error": {"code": 499, "message": "Token Required"}}),
    "json list": as_json([{"message": "Invalid value"}]),
    "xml": b'<?xml version="1.0"?>\n<ows:ExceptionReport/>',
    "unlabelled page": b"\n<html><body>Log in</body></html>",
}


@pytest.mark.parametrize("name", ["a.tif", "a.csv", "a.geojson"])
@pytest.mark.parametrize("answer", REFUSALS.values(), ids=list(REFUSALS))
def test_a_refusal_that_claims_success_is_not_kept(server, fetch, cache, name, answer):
    with pytest.raises(InputError, match=f"/{name} (gave|answered)"):
        fetch(url=server.serve(f"/{name}", answer))
    assert not list(cache.rglob(name))


@pytest.mark.parametrize(
    "ending",
    [
        *["tif", "zip", "tgz", "tif.gz", "xlsx", "parquet"],
        *["gpkg", "geojson", "geojsonl", "fgb", "gml", "shp", "dbf", "nc"],
    ],
)
def test_a_file_that_is_cut_short_is_not_kept(server, fetch, cache, ending):
    name, member = f"a.{ending}", "a.tif" if ending == "tgz" else None
    whole = sample(name)
    with pytest.raises(InputError, match="gave no whole"):
        fetch(url=server.serve(f"/{name}", whole[: len(whole) * 3 // 5]), member=member)
    assert not list(cache.rglob(name))
    assert fetch(url=server.serve(f"/{name}", whole), member=member)[0] in (whole, DATA)


def test_a_file_without_a_name_must_open_as_its_member(server, fetch):
    with pytest.raises(InputError, match="no whole raster"):
        fetch(url=server.serve("/12345", b"Too many requests"), member="a.tif")


def keep_as_the_first_release_did(cache, url, content):
    folder, name = cache / "files" / digest(url, None), url.rpartition("/")[2]
    folder.mkdir(parents=True)
    (folder / name).write_bytes(content)
    record = {"url": url, "sha256": hashlib.sha256(content).hexdigest(), "bytes": len(content)}
    record |= {"date": "2026-01-01T00:00:00+00:00", "window": False}
    (folder / ".record.json").write_text(json.dumps([name, record]))


@pytest.mark.parametrize(
    ("name", "poison", "whole"),
    [
        ("a.tif", b"", DATA),
        ("a.tif", b'{"error": 1}', DATA),
        ("a.tif", DATA[:9000], DATA),
        ("a.csv", b"id,n\n1,2", b"id,n\n1,20\n2,30\n"),
    ],
    ids=["empty", "json", "cut raster", "cut table"],
)
def test_a_poisoned_entry_heals(server, fetch, cache, name, poison, whole):
    url = server.serve(f"/{name}", whole)
    keep_as_the_first_release_did(cache, url, poison)
    assert fetch(url=url) == [whole]


def test_without_the_server_only_a_sound_old_entry_serves(fetch, cache, pauses):
    with Server() as gone:
        sound, poisoned = f"{gone.root}/a.tif", f"{gone.root}/b.tif"
    keep_as_the_first_release_did(cache, sound, DATA)
    keep_as_the_first_release_did(cache, poisoned, DATA[:9000])
    assert (fetch(url=sound), pauses) == ([DATA], [])
    with pytest.raises(InputError, match="could not be reached"):
        fetch(url=poisoned)


def test_an_entry_that_was_altered_is_downloaded_anew(server, fetch, cache):
    url = server.serve("/a.tif", DATA)
    fetch(url=url)
    next(cache.rglob("a.tif")).write_bytes(OTHER)
    assert fetch(url=url) == [DATA]


@pytest.fixture
def current(tmp_path):
    def ask(**settings):
        ((key, download),) = plan_of(study_of(**settings)).downloads.items()
        folder = tmp_path / "run/work/fetched" / key
        return files.is_current(download, folder, Cache.from_environment())

    return ask


@pytest.mark.parametrize(
    ("compared_bytes", "serve"),
    [
        (1e9, lambda data: data),
        (1e9, lambda data: Reply(200, data)),
        (1e9, lambda data: Reply(200, data, {"Last-Modified": "always the same"})),
        (0, lambda data: data),
        (0, lambda data: Reply(200, data, {"Last-Modified": str(hash(data))})),
    ],
    ids=["etag", "no stamp", "same time", "large, etag", "large, time"],
)
def test_a_change_on_the_server_is_seen(server, fetch, current, monkeypatch, compared_bytes, serve):
    monkeypatch.setattr(files, "_COMPARED_BYTES", compared_bytes)
    url = server.serve("/a.tif", serve(DATA))
    assert not current(url=url)
    fetch(url=url)
    assert current(url=url)
    server.serve("/a.tif", serve(OTHER))
    assert len(OTHER) == len(DATA)
    assert not current(url=url)
    assert fetch(url=url) == [OTHER]
    assert current(url=url)


def test_a_change_is_seen_without_the_cache(server, fetch, current, cache):
    fetch(url=(url := server.serve("/a.tif", DATA)))
    shutil.rmtree(cache)
    assert current(url=url)
    assert not current(url=server.serve("/a.tif", OTHER))


def test_a_change_that_another_study_fetched_is_seen_offline(server, fetch, current):
    fetch(url=server.serve("/a.tif", DATA))
    fetch("other", url=server.serve("/a.tif", OTHER))
    assert not current(url=server.serve("/a.tif", Reply(503)))


def test_a_changed_file_that_arrives_damaged_is_an_error(server, fetch):
    fetch(url=server.serve("/a.tif", DATA))
    with pytest.raises(InputError, match="no whole raster"):
        fetch(url=server.serve("/a.tif", OTHER[:9000]))


@pytest.mark.parametrize("answer", [Reply(503), Reply(404), *REFUSALS.values()])
def test_a_kept_file_serves_while_the_server_refuses(server, fetch, current, pauses, answer):
    fetch(url=server.serve("/a.tif", DATA))
    url = server.serve("/a.tif", answer)
    assert (current(url=url), fetch(url=url), pauses) == (True, [DATA], [])


def test_a_silent_server_is_waited_for_once(tmp_path, cache, monkeypatch):
    monkeypatch.setattr(web, "_GLANCE_SECONDS", (0.1, 0.1))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        urls = [f"http://127.0.0.1:{silent.getsockname()[1]}/{name}.tif" for name in "abc"]
        for url in urls:
            keep_as_the_first_release_did(cache, url, DATA)
        fetch_all(plan_of(study_of(url=urls)).downloads, tmp_path, Cache.from_environment())
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()
    assert [path.read_bytes() for path in tmp_path.glob("work/fetched/*/*.tif")] == [DATA] * 3


def test_refresh_fetches_what_no_checksum_pins(server, fetch, current, monkeypatch):
    lying = {"ETag": '"always the same"'}
    monkeypatch.setattr(files, "_COMPARED_BYTES", 0)
    pinned = {"url": server.serve("/pinned.tif", DATA), "sha256": SHA256}
    assert current(**pinned)
    fetch(**pinned), fetch(url=server.serve("/a.tif", Reply(200, DATA, lying)))
    url = server.serve("/a.tif", Reply(200, OTHER, lying))
    assert fetch(url=url) == [DATA]
    monkeypatch.setenv("CENSUSGRID_REFRESH", "1")
    assert not current(url=url)
    assert fetch(url=url) + fetch(**pinned) == [OTHER, DATA]
    assert len(server.asked("/pinned.tif")) == 1


def test_the_same_download_gives_the_same_bytes(server, fetch, tmp_path, cache, monkeypatch):
    url = server.serve("/a.tif", DATA)
    keep_as_the_first_release_did(cache, url, DATA)
    fetch("one", url=url)
    header, row = tabulate(tmp_path.glob("one/work/fetched/*"), [None])
    assert row[header.index("date")] == "2026-01-01T00:00:00+00:00"
    monkeypatch.setenv("CENSUSGRID_CACHE", str(tmp_path / "another cache"))
    fetch("two", url=url)
    one, two = (
        {path.name: path.read_bytes() for path in tmp_path.glob(f"{run}/work/fetched/*/*")}
        for run in ("one", "two")
    )
    assert len(one) == 2
    assert one == two


@pytest.mark.parametrize("blocked", ["", "locks", "files"])
def test_a_cache_that_cannot_be_written_is_named(server, fetch, cache, blocked):
    (cache / blocked).parent.mkdir(exist_ok=True)
    (cache / blocked).write_text("a file where a folder should be")
    with pytest.raises(InputError, match=r"Cannot write to the cache .* Set CENSUSGRID_CACHE"):
        fetch(url=server.serve("/a.tif", DATA))


def test_asking_for_changes_loads_no_numerical_library():
    code = "import sys, censusgrid.download.files; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_only_the_years_in_use_are_downloaded():
    urls = {year: f"http://127.0.0.1/{year}.tif" for year in (2000, 2010, 2020)}
    (download,) = plan_of(study_of([2012], url=urls)).downloads.values()
    assert download.urls == [urls[2010]]


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"url": "a.tif"}, "starts with https"),
        ({"path": "a.tif", "url": "http://127.0.0.1/a.tif"}, "not both"),
        ({"path": "a.tif", "sha256": SHA256}, "goes with a `url`"),
        ({"url": "http://127.0.0.1/a.tif", "sha256": "abc"}, "64 hexadecimal"),
        ({"url": "http://127.0.0.1/a.tif", "sha256": [SHA256] * 2}, "but 2 of `sha256`"),
        ({"url": {2020: "http://127.0.0.1/a"}, "sha256": {2010: SHA256}}, "same years"),
        (
            {"url": {2010: "http://127.0.0.1/a", 2020: "http://127.0.0.1/b"}, "sha256": SHA256},
            "same years",
        ),
        ({"url": "http://127.0.0.1/a.tar"}, "set `member`"),
        ({"url": "http://127.0.0.1/a.zip", "member": "../a.tif"}, "within the download"),
        ({"source": "osm_waters"}, "no source 'osm_waters'"),
        ({"source": "osm"}, "choose a part of osm"),
        ({"source": "corine"}, "set `path`"),
        ({"source": "worldpop"}, "set `region`"),
    ],
)
def test_mistaken_settings(settings, reason):
    with pytest.raises(ValueError, match=reason):
        study_of(**settings)
