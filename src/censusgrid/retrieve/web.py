"""HTTP with patience. No message holds a query or a password, since tokens live there."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from importlib import metadata
from pathlib import Path
from time import monotonic, sleep
from typing import Any, TypeVar

import requests

from censusgrid.config.downloads import file_name, public
from censusgrid.errors import InputError

T = TypeVar("T")

_log = logging.getLogger(__name__)
_ATTEMPTS = 7
_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 300
_TIMEOUT_SECONDS = (20, 120)
_PROGRESS_SECONDS = 5
_CHUNK_BYTES = 2**16
_LFS_POINTER = b"version https://git-lfs"
_PASSING_STATUSES = {408, 425, 429, 500, 502, 503, 504}


class FetchError(InputError):
    """An address did not give its file."""


class AbsentError(FetchError):
    """The server has no such file."""


@dataclass(frozen=True)
class Link:
    url: str
    sign: Callable[[str], str] = str
    """Is called before each request, as tokens expire."""

    def __str__(self) -> str:
        return public(self.url)


def get_json(link: Link, body: dict[str, Any] | None = None) -> Any:
    """With a body, by POST."""

    def attempt() -> Any:
        with _request(link, {}, body) as response:
            return response.json()

    return _patiently(link, attempt)


def get_range(link: Link, start: int, stop: int) -> tuple[bytes, int] | None:
    """The bytes and the file's size, or None if the server sends only whole files."""

    def attempt() -> tuple[bytes, int] | None:
        headers = {"Range": f"bytes={start}-{stop - 1}", "Accept-Encoding": "identity"}
        with _request(link, headers) as response:
            size = response.headers.get("Content-Range", "").rpartition("/")[2]
            partial = response.status_code == 206 and size.isdigit()
            return (response.content, int(size)) if partial else None

    return _patiently(link, attempt)


def get_size(link: Link) -> int | None:
    """Asks for one byte, since signed addresses often refuse HEAD."""

    def attempt() -> int | None:
        with _request(link, {"Range": "bytes=0-0", "Accept-Encoding": "identity"}) as response:
            _refuse_web_page(link, response)
            header = "Content-Range" if response.status_code == 206 else "Content-Length"
            size = response.headers.get(header, "").rpartition("/")[2]
            return int(size) if size.isdigit() else None

    return _patiently(link, attempt)


def download(link: Link, target: Path) -> None:
    """A dropped transfer goes on where it stopped, if the server vouches for the same file."""
    version = ""

    def attempt() -> None:
        nonlocal version
        headers = {"Accept-Encoding": "identity"}
        if version and file.tell():
            headers |= {"Range": f"bytes={file.tell()}-", "If-Range": version}
        with _request(link, headers) as response:
            if response.status_code != 206:
                file.seek(0)
                file.truncate()
                _refuse_web_page(link, response)
                stamp = response.headers.get("ETag") or response.headers.get("Last-Modified", "")
                version = "" if "Content-Encoding" in response.headers else stamp
            length = response.headers.get("Content-Length", "")
            total = f" of {(file.tell() + int(length)) / 1e6:,.0f}" if length.isdigit() else ""
            reported = monotonic()
            for chunk in response.iter_content(_CHUNK_BYTES):
                file.write(chunk)
                if monotonic() - reported >= _PROGRESS_SECONDS:
                    reported = monotonic()
                    _log.info(f"{file_name(link.url)}: {file.tell() / 1e6:,.0f}{total} MB")

    with target.open("wb") as file:
        _patiently(link, attempt, file.tell)
    with target.open("rb") as saved:
        if saved.read(len(_LFS_POINTER)) == _LFS_POINTER:
            raise FetchError(f"{link} gave a Git LFS pointer. Use the file's download link.")


def _refuse_web_page(link: Link, response: requests.Response) -> None:
    """Portals answer with a form, and call that success."""
    is_page = response.headers.get("Content-Type", "").startswith("text/html")
    if is_page and response.text.lstrip().lower().startswith(("<!doctype html", "<html")):
        raise FetchError(f"{link} gave a web page, not a file. It may want a login.")


@cache
def _session() -> requests.Session:
    session = requests.Session()
    session.headers["User-Agent"] = f"censusgrid/{metadata.version('censusgrid')}"
    return session


def _request(
    link: Link, headers: dict[str, str], body: dict[str, Any] | None = None
) -> requests.Response:
    response = _session().request(
        "GET" if body is None else "POST",
        link.sign(link.url),
        headers=headers,
        json=body,
        stream=True,
        timeout=_TIMEOUT_SECONDS,
    )
    if not response.ok:
        response.close()
        response.raise_for_status()
    return response


def _patiently(link: Link, attempt: Callable[[], T], progress: Callable[[], int] = int) -> T:
    """The count starts anew when `progress` sets a record, so a long transfer may drop often."""
    failures = furthest = 0
    while failures < _ATTEMPTS:
        asked = 0.0
        try:
            return attempt()
        except requests.HTTPError as error:
            status = error.response.status_code
            reason = f"answered {status} {error.response.reason}"
            if status not in _PASSING_STATUSES:
                login = " A login goes in ~/.netrc." * (status in (401, 403))
                failure = AbsentError if status in (404, 410) else FetchError
                raise failure(f"{link} {reason}.{login}") from None
            asked = _asked_pause(error.response)
        except requests.exceptions.SSLError:
            reason = "had no secure connection (behind a proxy, set REQUESTS_CA_BUNDLE)"
        except requests.JSONDecodeError:
            reason = "did not answer in JSON"
        except requests.exceptions.ChunkedEncodingError:
            reason = "dropped the connection"
        except (requests.ConnectionError, requests.Timeout):
            reason = "could not be reached"
        except requests.RequestException as error:
            raise FetchError(f"{link} failed: {type(error).__name__}.") from None
        failures = 1 if progress() > furthest else failures + 1
        furthest = max(furthest, progress())
        if failures < _ATTEMPTS:
            pause = max(_FIRST_PAUSE_SECONDS * 2 ** (failures - 1), asked)
            _log.info(f"{link} {reason}; trying again in {pause:g} s")
            sleep(pause)
    raise FetchError(f"{link} {reason}, after {_ATTEMPTS} attempts.")


def _asked_pause(response: requests.Response) -> float:
    """`Retry-After` is a number of seconds or a date."""
    text = response.headers.get("Retry-After", "0")
    try:
        until = None if text.isdigit() else parsedate_to_datetime(text).replace(tzinfo=UTC)
    except ValueError:
        return 0
    seconds = (until - datetime.now(UTC)).total_seconds() if until else int(text)
    return min(seconds, _LONGEST_PAUSE_SECONDS)
