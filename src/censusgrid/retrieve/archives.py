"""Unpack plain files, and nothing outside the folder."""

import gzip
import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from censusgrid.config.downloads import TARBALLS
from censusgrid.errors import InputError

_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError)
_CHUNK_BYTES = 2**22
_SPARE_BYTES = 2**28


def unpack(archive: Path, name: str, folder: Path) -> None:
    """`name` tells the format. Links and devices are left out."""
    try:
        for member, stream in _members(archive, name):
            path = PurePosixPath(member.replace("\\", "/"))
            if path.is_absolute() or ".." in path.parts:
                raise InputError(f"{name} holds '{member}', which lies outside it. Not unpacked.")
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            with stream, (folder / path).open("wb") as file:
                while chunk := stream.read(_CHUNK_BYTES):
                    # An archive's stated sizes cannot be trusted.
                    if shutil.disk_usage(folder).free < _SPARE_BYTES:
                        raise InputError(f"Unpacking {name} would fill the disk of {folder}.")
                    file.write(chunk)
    except (*_DAMAGE, RuntimeError) as error:
        raise InputError(f"Cannot unpack {name}: {error}. Delete {archive} to retry.") from None


def _members(archive: Path, name: str) -> Iterator[tuple[str, IO[bytes] | gzip.GzipFile]]:
    if name.lower().endswith(TARBALLS):
        with tarfile.open(archive) as tar:
            for entry in tar:
                if entry.isfile() and (stream := tar.extractfile(entry)):
                    yield entry.name, stream
    elif name.lower().endswith(".gz"):
        yield name[: -len(".gz")], gzip.open(archive)  # noqa: SIM115
    else:
        with zipfile.ZipFile(archive) as zipped:
            for info in zipped.infolist():
                if not info.is_dir():
                    yield info.filename, zipped.open(info)
