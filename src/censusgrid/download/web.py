"""HTTP with patience. No message holds a query or a password, since tokens live there."""

import hashlib
import json
import logging
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from time import monotonic
from typing import Any, TypeVar

import requests
from urllib3.exceptions import InvalidHeader, MaxRetryError
from urllib3.util import Retry

from censusgrid.config.downloads import file_name, public
from censusgrid.errors import InputError

T = TypeVar("T")

_log = logging.getLogger(__name__)
_ATTEMPTS = 7
# 202 comes from bot filters, and from portals that are still preparing the file.
_PASSING_STATUSES = {202, 408, 425, 429, 500, 502, 503, 504}
_RETRY = Retry(
    _ATTEMPTS - 1, backoff_factor=0.5, status_forcelist=_PASSING_STATUSES, retry_after_max=300
)
_BREAKS = {
    requests.exceptions.SSLError: "had no secure connection (with a proxy, set REQUESTS_CA_BUNDLE)",
    requests.JSONDecodeError: "did not answer in JSON",
    requests.exceptions.ChunkedEncodingError: "dropped the connection",
    requests.ConnectionError: "could not be reached",
    requests.Timeout: "did not answer in time",
}
_TIMEOUT_SECONDS = (20, 120)
_GLANCE_SECONDS = (2, 5)
_PROGRESS_SECONDS = 5
HEAD_BYTES = 2**16
_KEYS_OF_SHAPES = rb'"(features|geometry|coordinates|arcs)"'
_STAND_INS = {
    rb"\Z": "an empty answer",
    rb"(<\?xml[^>]*>\s*|<!--[^>]*>\s*)*<(!doctype html|html|head|body)\b": "a web page",
    rb"(<\?xml[^>]*>\s*)?<(\w+:)?(Error|\w*ExceptionReport)\b": "an error message in XML",
    rb"version https://git-lfs": "a Git LFS pointer",
}


class FetchError(InputError):
    """A URL did not give its file."""


class AbsentError(FetchError):
    """The server has no such file."""


@dataclass(frozen=True)
class Link:
    url: str
    sign: Callable[[str], str] = str
    """Is called before each request, as tokens expire."""

    def __str__(self) -> str:
        return public(self.url)


@dataclass(frozen=True)
class Version:
    """What a server says of a file, as far as it does."""

    size: int | None = None
    stamp: str = ""
    """Its ETag, or else the time of its last change."""


def get_json(
    link: Link, body: dict[str, Any] | None = None, headers: dict[str, str] | None = None
) -> Any:
    """With a body, by POST."""
    headers = {"Accept-Encoding": "gzip"} | (headers or {})
    return _patiently(link, lambda: _request(link, headers, body).json())


def get_text(link: Link) -> str:
    return _patiently(link, lambda: _request(link, {}).text)


def get_range(link: Link, start: int, stop: int) -> tuple[bytes | None, Version]:
    """There are no bytes if the server sends only whole files."""

    def attempt() -> tuple[bytes | None, Version]:
        with _request(link, {"Range": f"bytes={start}-{stop - 1}"}) as response:
            version = _version(response)
            if response.status_code == 206 and version.size:
                return response.content, version
            if instead := stand_in(next(response.iter_content(HEAD_BYTES), b"")):
                raise FetchError(f"{link} gave {instead}, not the file.")
            return None, version

    return _patiently(link, attempt)


def download(link: Link, target: Path) -> Version:
    """A dropped transfer goes on where it stopped, if the server vouches for the same file."""
    version = Version()

    def attempt() -> None:
        nonlocal version
        rest = {"Range": f"bytes={file.tell()}-", "If-Range": version.stamp}
        resuming = bool(version.stamp and version.size and file.tell())
        with _request(link, rest if resuming else {}) as response:
            if not resuming or response.status_code != 206:
                file.seek(0)
                file.truncate()
                version = _version(response)
            total, reported = f" of {version.size / 1e6:,.0f}" if version.size else "", monotonic()
            for chunk in response.iter_content(HEAD_BYTES):
                file.write(chunk)
                if monotonic() - reported >= _PROGRESS_SECONDS:
                    reported = monotonic()
                    _log.info(f"{file_name(link.url)}: {file.tell() / 1e6:,.0f}{total} MB")
        if file.tell() < (version.size or 0):
            raise requests.exceptions.ChunkedEncodingError

    with target.open("wb") as file:
        _patiently(link, attempt, file.tell)
    return version


def differs(link: Link, known: Version, sha256: str | None = None) -> bool | None:
    """Whether the server has another file now; None if it is out of reach. Asks once, briefly.

    With a checksum the content is compared, unless the ETag spares that. A refusal is no change.
    """
    headers = {} if sha256 else {"Range": f"bytes=0-{HEAD_BYTES - 1}"}
    headers |= {"If-None-Match": known.stamp} if known.stamp.endswith('"') else {}
    try:
        with _request(link, headers, timeout=_GLANCE_SECONDS) as response:
            chunks = response.iter_content(HEAD_BYTES)
            if instead := stand_in(head := next(chunks, b"")):
                _log.info(f"{link} gave {instead}, so the earlier download is used")
                return False
            now = _version(response)
            if now.size and known.size is not None and now.size != known.size:
                return True
            if not sha256:
                return known == Version() or known.stamp not in ("", now.stamp)
            content = hashlib.sha256(head)
            for chunk in chunks:
                content.update(chunk)
            return content.hexdigest() != sha256
    except requests.HTTPError as error:
        if (status := error.response.status_code) != 304 and known.size != 0:
            _log.info(f"{link} answered {status}, so the earlier download is used")
        return False
    except requests.RequestException:
        return None


def stand_in(head: bytes) -> str | None:
    """What came in place of a file that starts like this. Portals call such answers success."""
    head = head.removeprefix(b"\xef\xbb\xbf").lstrip()
    with suppress(ValueError):
        if isinstance(json.loads(head), dict | list) and not re.search(_KEYS_OF_SHAPES, head):
            return "a message in JSON"
    found = (name for start, name in _STAND_INS.items() if re.match(start, head, re.IGNORECASE))
    return next(found, None)


def _version(response: requests.Response) -> Version:
    headers = response.headers
    size = headers.get("Content-Range" if response.status_code == 206 else "Content-Length", "")
    size = "" if "Content-Encoding" in headers else size.rpartition("/")[2]
    stamp = headers.get("ETag") or headers.get("Last-Modified", "")
    return Version(int(size) if size.isdigit() else None, stamp)


@cache
def _session() -> requests.Session:
    session = requests.Session()
    session.headers["User-Agent"] = f"censusgrid/{metadata.version('censusgrid')}"
    session.headers["Accept-Encoding"] = "identity"
    return session


def _request(
    link: Link,
    headers: dict[str, str],
    body: dict[str, Any] | None = None,
    timeout: tuple[float, float] = _TIMEOUT_SECONDS,
) -> requests.Response:
    method, url = "GET" if body is None else "POST", link.sign(link.url)
    response = _session().request(
        method, url, headers=headers, json=body, stream=True, timeout=timeout
    )
    if response.status_code not in (200, 203, 206):
        response.close()
        raise requests.HTTPError(response=response)
    return response


def _patiently(link: Link, attempt: Callable[[], T], progress: Callable[[], int] = int) -> T:
    """The count starts anew when `progress` sets a record, so a long transfer may drop often.

    Mounted on the session, `Retry` would miss a body that breaks off, and would log tokens.
    """
    retry, furthest = _RETRY, 0
    while True:
        answer = None
        try:
            return attempt()
        except requests.HTTPError as error:
            answer, status = error.response.raw, error.response.status_code
            reason = f"answered {status} {error.response.reason}"
            if not retry.is_retry("GET", status):
                login = " A login goes in ~/.netrc." * (status in (401, 403))
                failure = AbsentError if status in (404, 410) else FetchError
                raise failure(f"{link} {reason}.{login}") from None
        except tuple(_BREAKS) as error:
            reason = next(text for kind, text in _BREAKS.items() if isinstance(error, kind))
        except requests.RequestException as error:
            raise FetchError(f"{link} failed: {type(error).__name__}.") from None
        if progress() > furthest:
            retry, furthest = _RETRY, progress()
        try:
            retry = retry.increment()
            _log.info(f"{link} {reason}; trying again")
            retry.sleep(answer)
        except InvalidHeader:
            retry.sleep()
        except MaxRetryError:
            raise FetchError(f"{link} {reason}, after {_ATTEMPTS} attempts.") from None
