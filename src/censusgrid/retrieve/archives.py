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

DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError)
MAX_UNPACKED_BYTES = 200e9
_CHUNK_BYTES = 2**22
_SPARE_BYTES = 2**28


def unpack(archive: Path, name: str, folder: Path) -> None:
    """`name` tells the format. Links and devices are left out."""
    written = 0
    try:
        for member, stream in _members(archive, name, folder):
            path = PurePosixPath(member.replace("\\", "/"))
            if path.is_absolute() or ".." in path.parts:
                raise InputError(f"{name} holds '{member}', which lies outside it. Not unpacked.")
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            with stream, (folder / path).open("wb") as file:
                while chunk := stream.read(_CHUNK_BYTES):
                    # Only a zip says beforehand how much it holds.
                    _check_size(name, folder, written, len(chunk))
                    written += file.write(chunk)
    except (*DAMAGE, RuntimeError) as error:
        raise InputError(f"Cannot unpack {name}: {error}.") from None


def _check_size(name: str, folder: Path, written: int, more: int) -> None:
    size = f"{name} unpacks to {(written + more) / 1e9:,.1f} GB or more"
    if written + more > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{size}; the limit is {MAX_UNPACKED_BYTES / 1e9:.0f} GB. "
            "Unpack what the study needs, and name it with `path`."
        )
    if more + _SPARE_BYTES > shutil.disk_usage(folder).free:
        raise InputError(f"{size}, which would fill the disk of {folder}. Free some space.")


def _members(
    archive: Path, name: str, folder: Path
) -> Iterator[tuple[str, IO[bytes] | gzip.GzipFile]]:
    if name.lower().endswith(TARBALLS):
        with tarfile.open(archive) as tar:
            for entry in tar:
                if entry.isfile() and (stream := tar.extractfile(entry)):
                    yield entry.name, stream
    elif name.lower().endswith(".gz"):
        yield name[: -len(".gz")], gzip.open(archive)  # noqa: SIM115
    else:
        with zipfile.ZipFile(archive) as zipped:
            _check_size(name, folder, 0, sum(info.file_size for info in zipped.infolist()))
            for info in zipped.infolist():
                if not info.is_dir():
                    yield info.filename, zipped.open(info)
