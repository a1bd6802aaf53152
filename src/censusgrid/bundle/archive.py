"""Write a zip whose bytes depend only on its members' names and contents."""

import hashlib
import io
from collections.abc import Mapping
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from censusgrid.core.files import replacing

CHECKSUMS = "SHA256SUMS"
# Stored as they are, these can also be read in place by GDAL's /vsizip/.
_COMPRESSED = (".tif", ".png", ".parquet", ".gz", ".zip")
_CHUNK = 1 << 20


def write_archive(members: Mapping[str, Path | str], path: str | Path) -> None:
    """Each member is a file or a text."""
    with replacing(path) as draft, ZipFile(draft, "w") as archive:
        sums = [f"{_add(archive, name, members[name])}  {name}\n" for name in sorted(members)]
        _add(archive, CHECKSUMS, "".join(sums))


def _add(archive: ZipFile, name: str, content: Path | str) -> str:
    entry = ZipInfo(name)
    entry.compress_type = ZIP_STORED if name.endswith(_COMPRESSED) else ZIP_DEFLATED
    entry.external_attr = 0o100644 << 16
    digest = hashlib.sha256()
    with (
        content.open("rb") if isinstance(content, Path) else io.BytesIO(content.encode()) as source
    ):
        # The size decides on Zip64 before the first byte is written.
        entry.file_size = source.seek(0, io.SEEK_END)
        source.seek(0)
        with archive.open(entry, "w") as target:
            while chunk := source.read(_CHUNK):
                digest.update(chunk)
                target.write(chunk)
    return digest.hexdigest()
