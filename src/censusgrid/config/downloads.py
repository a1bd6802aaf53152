"""Settings of files that are downloaded."""

import glob
import hashlib
import re
from pathlib import PurePosixPath
from typing import Annotated, Any, ClassVar, Self
from urllib.parse import unquote, urlsplit

from pydantic import AfterValidator, ConfigDict, Field, ValidationInfo, model_validator

from censusgrid.config.fields import FETCHED, OneOrMore, Section, Yearly
from censusgrid.core.formats import without_sidecars

WITHHELD = "https://withheld.invalid"
"""Starts what stands for a private URL. No host can have this name."""
_PENDING = [f"{FETCHED}pending"]
TARBALLS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")


def _web_url(text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("a URL starts with https:// or http://. For a file, use `path`")
    return text


def _checksum(text: str) -> str:
    if not re.fullmatch("[0-9a-fA-F]{64}", text):
        raise ValueError("a SHA-256 checksum has 64 hexadecimal digits")
    return text.lower()


def _inner_path(text: str) -> str:
    if not text or text.startswith("/") or ".." in text.split("/"):
        raise ValueError("give a path within the download, such as data/units.shp")
    return text


Url = Annotated[str, AfterValidator(_web_url)]
Sha256 = Annotated[str, AfterValidator(_checksum)]
Member = Annotated[str, AfterValidator(_inner_path)]


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def file_name(url: str) -> str:
    name = PurePosixPath(unquote(urlsplit(url).path)).name
    return re.sub(r"[^\w.-]", "_", name).lstrip(".")[-120:] or "download"


def public(url: str) -> str:
    """The URL without its password and query, where tokens live."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()


def uses_server(catalogue: object, name: str) -> bool:
    return f"{{{name}}}" in str(catalogue)


class Download(Section):
    """Files that go into one folder."""

    urls: list[str] = Field(repr=False)
    checksums: list[str | None]
    member: str | None
    licence: str | None

    def key(self) -> str:
        files = [
            (file_name(url), checksum or url)
            for url, checksum in zip(self.urls, self.checksums, strict=True)
        ]
        return f"{files[0][0].partition('.')[0]}-{digest(files, self.member)[:10]}"

    def unpacks(self, name: str) -> bool:
        """A zip of vectors is read as it is."""
        return name.lower().endswith((*TARBALLS, ".gz", *[".zip"] * bool(self.member)))

    def patterns(self) -> list[str]:
        """What is read, within the folder."""
        if self.member:
            return [self.member]
        names = [re.sub(r"(?i)\.gz$", "", file_name(url)) for url in self.urls]
        return [glob.escape(name) for name in without_sidecars(names)]


def _files_not_required(schema: dict[str, Any], section: type[Any]) -> None:
    schema["required"] = [key for key in schema.get("required", []) if key != section.files_key]


class Downloadable(Section):
    """Keys for files that are downloaded."""

    model_config = ConfigDict(json_schema_extra=_files_not_required)
    files_key: ClassVar[str] = "path"

    url: Yearly[OneOrMore[Url]] | None = Field(default=None, exclude=True, repr=False)
    """Where to download the file, in place of a path. List a shapefile's parts together."""
    sha256: Yearly[OneOrMore[Sha256]] | None = Field(default=None, exclude=True)
    """The checksum of each `url`, in the same order. A file that differs is refused."""
    member: Yearly[Member] | None = Field(default=None, exclude=True)
    """The file or glob to read in a downloaded archive, or a name for a download without one."""
    licence: str | None = Field(default=None, exclude=True)
    """The terms of the file and whom to credit, for the report and the bundle."""

    @model_validator(mode="before")
    @classmethod
    def _await_url(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        if data.get("url") is None:
            if stray := [key for key in ("sha256", "member") if data.get(key) is not None]:
                raise ValueError(f"`{stray[0]}` goes with a `url`")
            return data
        if data.get(cls.files_key) is not None:
            raise ValueError(f"give `url` or `{cls.files_key}`, not both")
        return data | {cls.files_key: _PENDING}

    @model_validator(mode="after")
    def _register_url(self, info: ValidationInfo) -> Self:
        if self.url is None or getattr(self, self.files_key) != _PENDING:
            return self
        years = set(self.by_year("url"))
        # One member may serve every year, but one checksum cannot.
        dated = [self.sha256, self.by_year("member")]
        if any(key and set(key if isinstance(key, dict) else ()) != years for key in dated):
            raise ValueError("`sha256` and `member` need the same years as `url`")
        by_year = {year: self.at(year)._registered(info) for year in sorted(years)}
        return self.model_copy(update={self.files_key: by_year or self._registered(info)})

    def _registered(self, info: ValidationInfo) -> list[str]:
        urls, checksums, member = self.url or [], self.sha256, self.member
        if checksums and len(checksums) != len(urls):
            raise ValueError(f"there are {len(urls)} of `url` but {len(checksums)} of `sha256`")
        names = [file_name(url) for url in urls]
        if len(set(names)) < len(names):
            raise ValueError("two of `url` end in the same file name")
        if not member and any(name.lower().endswith(TARBALLS) for name in names):
            raise ValueError("set `member` to the file to read in the archive, as in '*.tif'")
        pinned: list[Any] = checksums or [None] * len(urls)
        download = Download(urls=urls, checksums=pinned, member=member, licence=self.licence)
        return register_download(info, download, download.patterns())


def register_download(info: ValidationInfo, download: Any, patterns: list[str]) -> list[str]:
    """Enter a `Download` or an `Extract` in the study's list, and give its paths."""
    if info.context is None:
        raise ValueError("a config with downloads must be read by `load_study`")
    key, downloads = download.key(), info.context.setdefault("downloads", {})
    if key not in downloads or download.licence:
        downloads[key] = download
    return [f"{FETCHED}{key}/{pattern}" for pattern in patterns]
