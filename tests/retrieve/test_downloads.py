"""`url`, from the config to the files in place."""

import gzip
import hashlib
import io
import tarfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from loopback import Reply
from open_services import zipped

from censusgrid.config.study import Study
from censusgrid.errors import InputError
from censusgrid.retrieve.cache import Cache
from censusgrid.retrieve.orders import fetch_all, located

DATA = bytes(range(256)) * 2000
SHA256 = hashlib.sha256(DATA).hexdigest()
CENSUS = {"boundaries": "a.gpkg", "levels": [{"name": "a", "id": "a", "counts": {"value": "n"}}]}


def study_of(years=(2020,), **mask):
    return Study.model_validate({"census": CENSUS, "years": [*years], "mask": mask}, context={})


@pytest.fixture
def fetch(tmp_path):
    def read(run="run", **settings):
        """The bytes of each file that a job would be given."""
        study = study_of(**settings)
        fetch_all(study.orders(), tmp_path / run, Cache.from_environment())
        return [(tmp_path / path).read_bytes() for path in located(study.mask, tmp_path / run).path]

    return read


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
    assert len(server.requests) == 1


def test_a_pinned_file_is_found_in_the_cache_under_any_address(server, fetch):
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
    assert pauses == [0.5, 1, 30, pytest.approx(90, abs=10), 300, 16]


@pytest.mark.parametrize("ranges", [True, False])
def test_a_dropped_transfer_is_completed(server, fetch, ranges):
    server.faults["/a.tif"] += ["drop", "drop"]
    server.without_ranges |= set() if ranges else {"/a.tif"}
    assert fetch(url=server.serve("/a.tif", DATA)) == [DATA]
    assert (server.requests[-1].sent < len(DATA)) == ranges


def test_a_transfer_that_advances_may_drop_more_often_than_the_limit(server, fetch):
    data = DATA * 64
    server.faults["/a.tif"] += ["drop"] * 8
    assert fetch(url=server.serve("/a.tif", data)) == [data]


def test_a_transfer_that_never_advances_is_given_up(server, fetch):
    server.faults["/a.tif"] += ["drop"] * 8
    server.without_ranges.add("/a.tif")
    with pytest.raises(InputError, match="dropped the connection, after 7"):
        fetch(url=server.serve("/a.tif", DATA))


def test_two_versions_of_a_file_are_not_spliced(server, fetch):
    versions = iter([DATA, DATA[::-1]])
    server.faults["/a.tif"].append("drop")
    assert fetch(url=server.serve("/a.tif", lambda _: next(versions))) == [DATA[::-1]]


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
        ("a.zip", zipped({"a.tif": DATA})[:-40], "Cannot unpack"),
        ("a.tgz", tarball({"a.tif": DATA})[:-400], "Cannot unpack"),
    ],
    ids=["zip path", "tar path", "link", "cut zip", "cut tar"],
)
def test_a_bad_archive_leaves_nothing(server, fetch, tmp_path, name, content, reason):
    with pytest.raises(InputError, match=reason):
        fetch(url=server.serve(f"/{name}", content), member="*.tif")
    assert not [*tmp_path.rglob("*.tif"), *(tmp_path / "run/work/fetched").iterdir()]


def test_a_shapefile_lies_with_its_parts(server, fetch, tmp_path):
    urls = [server.serve(f"/a.{part}", part.encode()) for part in ("dbf", "shp", "prj")]
    assert fetch(url=urls) == [b"shp"]
    assert {path.suffix for path in tmp_path.glob("run/*/*/*/a.*")} == {".dbf", ".shp", ".prj"}


def test_only_the_years_in_use_are_ordered():
    urls = {year: f"http://127.0.0.1/{year}.tif" for year in (2000, 2010, 2020)}
    (order,) = study_of([2012], url=urls).orders().values()
    assert order.urls == [urls[2010]]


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
