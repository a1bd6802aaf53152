"""A table of cells as CSV."""

import csv
import io
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet as pq

from censusgrid.core.files import replacing
from censusgrid.publish.csv_files import as_text


def write_csv_copy(table: str | Path, path: str | Path) -> None:
    """Only the header holds a user's text, so Arrow can write the millions of rows."""
    bare = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    with pq.ParquetFile(table) as source, replacing(path) as draft, draft.open("wb") as file:
        *columns, _geometry = source.schema_arrow.names
        header = io.StringIO()
        csv.writer(header, lineterminator="\n").writerow(map(as_text, columns))
        file.write(header.getvalue().encode())
        for group in range(source.num_row_groups):
            rows = source.read_row_group(group, columns, use_threads=False)
            pyarrow.csv.write_csv(rows, file, bare)
