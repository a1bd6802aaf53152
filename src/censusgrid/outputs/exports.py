"""Whole counts as integer grids and as tables of cells, proven to keep every count."""

import csv
import hashlib
import io
import zlib
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import pyproj
from rasterio.windows import Window

from censusgrid.census.pieces import Partition
from censusgrid.census.zones import YearCounts
from censusgrid.core.arrays import Floats, Ints, block_sum, ratio, sum_by
from censusgrid.core.files import replacing
from censusgrid.core.grid import Grid
from censusgrid.core.ground import transformer
from censusgrid.core.store import Windowed, subtotals
from censusgrid.core.threads import Lazy, in_order
from censusgrid.errors import BrokenPromiseError, listing
from censusgrid.io.cog import remove_outdated, writing_cog
from censusgrid.io.contents import unused
from censusgrid.io.csv_files import as_text
from censusgrid.io.geoparquet import GEOMETRY, writing_polygons
from censusgrid.io.geotiff import bounded_cache, opened, write_frame
from censusgrid.outputs.totals import TOLERANCE

# Fractions are added in fixed point, where no rounding error can lose or make a person.
_BITS = 36
_ONE = 1 << _BITS
NODATA = -1
_PLACE = [("id", pa.string()), *((name, pa.float64()) for name in ("x", "y", "lon", "lat"))]
_DEGREE_DECIMALS = 6
_CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
# Little-endian, a polygon, one ring, five points.
_WKB_HEAD = b"\x01" + np.array([3, 1, len(_CORNERS)], "<u4").tobytes()
_WKB_SQUARE = np.dtype([("head", f"V{len(_WKB_HEAD)}"), ("ring", "<f8", _CORNERS.shape)])


@dataclass(frozen=True)
class WholeCounts:
    total: int
    pieces: Lazy[int, Ints]
    """Per window, for the finest pieces."""


def whole_counts(
    partition: Partition, census: YearCounts, counts: Windowed, seed: int, threads: int = 1
) -> WholeCounts:
    windows, zones = partition.grid.windows, census.known_counts().control
    parts = Lazy(
        lambda window: subtotals("units", partition.pieces(window).unit, counts[window]["count"]),
        windows,
    ).collect(threads)
    unit, stored = (
        np.concatenate([part[f"units.{name}"] for part in parts.values()])
        for name in ("groups", "sums")
    )
    # Pieces are stored in float32, which can put a large unit off by a few people.
    per_unit = sum_by(unit, stored, census.hierarchy.units)
    scale = ratio(zones.count, zones.sums(per_unit))[zones.of_unit]

    random = np.random.default_rng(seed)
    unit_totals = _whole_units(census, per_unit * scale, random)
    shares = apportion(unit_totals, stored * scale[unit], unit, random)
    ends = np.cumsum([len(part["units.groups"]) for part in parts.values()])
    share_of = dict(zip(windows, np.split(shares, ends[:-1]), strict=True))

    def of_window(window: int) -> Ints:
        coarsest, *finer = (partition.pieces(window, size) for size in partition.grid.resolutions)
        groups: list[Ints] = [np.searchsorted(parts[window]["units.groups"], coarsest.unit)]
        groups += [pieces.parent for pieces in finer]
        values = [counts[window]["count"] * scale[[coarsest, *finer][-1].unit]]
        for group in reversed(groups[1:]):
            values.insert(0, sum_by(group, values[0]))
        random = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[window]))
        whole = share_of[window]
        for exact, group in zip(values, groups, strict=True):
            whole = apportion(whole, exact, group, random)
        return whole

    return WholeCounts(int(unit_totals.sum()), Lazy(of_window, windows))


def apportion(totals: Ints, values: Floats, group: Ints, random: np.random.Generator) -> Ints:
    """Round each value down or up, so that each group adds up to its total.

    A total must be its group's sum, rounded down or up. Where that was done without bias, a
    value goes up with the probability of its fraction. This is systematic sampling: a group's
    fractions are laid end to end in random order, and marks one apart pick those that go up.
    """
    whole = np.floor(values)
    wanting = (totals - sum_by(group, whole, len(totals))).astype(np.int64)
    order = np.flatnonzero(values > whole)
    order = order[np.argsort(group[order] + random.random(len(order)) / 2)]
    fractions = np.rint((values - whole)[order] * _ONE).astype(np.int64)
    members = group[order]

    laid = np.concatenate([[0], np.cumsum(fractions)])
    starts = laid[np.searchsorted(members, np.arange(len(totals) + 1))]
    # Only some places of the first mark give a group as many marks as it wants.
    excess = wanting * _ONE - np.diff(starts)
    lowest, highest = excess.clip(0, _ONE - 1), (excess + _ONE - 1).clip(0, _ONE - 1)
    shift = (random.integers(lowest, highest, endpoint=True) - starts[:-1])[members]

    rounded = whole.astype(np.int64)
    rounded[order] += ((laid[1:] + shift) >> _BITS) - ((laid[:-1] + shift) >> _BITS)
    return rounded


def write_whole(
    partition: Partition,
    census: YearCounts,
    counts: Windowed,
    whole: WholeCounts,
    paths: Mapping[int, str | Path],
    tags: Mapping[str, object],
    threads: int = 1,
) -> None:
    """A grid takes its place among the results only once it has passed."""
    grid, units = partition.grid, census.hierarchy.units

    def of_window(window: int) -> tuple[Ints, Floats]:
        pieces, people = partition.pieces(window), whole.pieces.work(window)
        _check_pieces(people, counts[window]["count"])
        cells = np.full(pieces.frame.cells, NODATA, np.int64)
        cells[pieces.cell] = sum_by(pieces.cell, people)[pieces.cell]
        return cells.reshape(pieces.frame.shape), sum_by(pieces.unit, people, units)

    bands = [f"{tags['variable']} per cell"]
    dtype = "int32" if whole.total <= np.iinfo(np.int32).max else "int64"
    per_unit, checksums = np.zeros(units), {}
    with ExitStack() as files:
        drafts = {size: files.enter_context(replacing(path)) for size, path in paths.items()}
        with ExitStack() as stack:
            rasters = {
                size: stack.enter_context(
                    writing_cog(draft, grid, size, bands, tags, threads, dtype, NODATA)
                )
                for size, draft in drafts.items()
            }
            for window, (cells, sums) in Lazy(of_window, grid.windows).stream(threads):
                per_unit += sums
                checksums[window] = zlib.crc32(cells.tobytes())
                for size, raster in rasters.items():
                    summed = _coarsened(cells, size // grid.finest)
                    write_frame(raster, grid.frame(window, size), summed[None].astype(float))
            for raster in rasters.values():
                raster.set_band_unit(1, tags["unit"])
        _check_totals(census, per_unit)
        _check_files(grid, drafts, checksums, threads)
    # Exports of a resolution or format that the study no longer has would not match the new.
    remove_outdated(Path(paths[grid.finest]).parent, list(paths.values()))


def write_cells(
    whole: str | Path, grid: Grid, resolution: int, path: str | Path, threads: int = 1
) -> None:
    prefix = f"CRS{crs_code(grid.crs)}RES{resolution}mN"
    # GDAL's own tags are in capitals.
    tags = {name: text for name, text in opened(whole).tags().items() if name.islower()}
    variable = unused(tags["variable"], [*dict(_PLACE), GEOMETRY])

    def of_window(window: int) -> list[pa.Array]:
        counts, frame = (
            _read_window(whole, grid, window, resolution),
            grid.frame(window, resolution),
        )
        row, column = np.nonzero(counts > 0)
        east = int(frame.left) + column * resolution
        north = int(frame.top) - (row + 1) * resolution
        northing, easting = (pa.array(each).cast(pa.string()) for each in (north, east))
        ids = pc.binary_join_element_wise(prefix, northing, "E", easting, "")
        x, y = east + resolution / 2, north + resolution / 2
        degrees = np.round(transformer(grid.crs, "EPSG:4326").transform(x, y), _DEGREE_DECIMALS)
        return [ids, x, y, *degrees, counts[row, column], _squares(east, north, resolution)]

    columns = [*_PLACE, (variable, pa.int64())]
    with bounded_cache(), writing_polygons(path, columns, grid.crs, tags) as writer:
        for arrays in in_order(of_window, grid.windows, threads):
            if len(arrays[0]):
                writer.write_table(pa.table(arrays, schema=writer.schema))


def crs_code(crs: str) -> str:
    """The EPSG code, or else X and a digest of the definition, so that no two systems share ids."""
    code = pyproj.CRS(crs).to_epsg(min_confidence=100)
    return str(code) if code else "X" + hashlib.sha256(crs.encode()).hexdigest()[:8]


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


def _read_window(path: str | Path, grid: Grid, window: int, resolution: int) -> Ints:
    rows_and_columns = grid.extent(resolution).overlap(grid.frame(window, resolution))
    return opened(path).read(1, window=Window.from_slices(*rows_and_columns), out_dtype=np.int64)


def _check_pieces(whole: Ints, exact: Floats) -> None:
    if whole[exact == 0].any():
        raise BrokenPromiseError("Rounding placed people where nobody lives.")
    if not (abs(whole - exact) < 1 + 2 * TOLERANCE * exact.astype(np.float64)).all():
        raise BrokenPromiseError("Rounding changed a count by one or more.")


def _check_totals(census: YearCounts, per_unit: Floats) -> None:
    """A whole count is met exactly, and a fractional one rounded down or up."""
    zones = census.known_counts().control
    spread = (zones.count / np.bincount(zones.of_unit))[zones.of_unit]
    kept = zip(census.hierarchy.tiers[: census.kept_tiers], census.counts, strict=False)
    for tier, stated in kept:
        summed = sum_by(tier.of_unit, per_unit)
        # The census may itself disagree between levels, by a ten-millionth.
        slack = abs(sum_by(tier.of_unit, spread) - stated)
        slack[(stated % 1 == 0) & (slack < 1)] = 0
        if len(lost := np.flatnonzero(abs(summed - stated) >= 1 + slack)):
            cases = (f"{tier.ids[at]} ({summed[at]:.0f} for {stated[at]:.12g})" for at in lost)
            raise BrokenPromiseError(
                f"Rounding changed counts of the level '{tier.name}': {listing(cases)}."
            )


def _check_files(
    grid: Grid, paths: Mapping[int, Path], checksums: Mapping[int, int], threads: int = 1
) -> None:
    """`checksums` are of each window's finest cells, as summed from the pieces."""

    def of_window(window: int) -> None:
        finest = _read_window(paths[grid.finest], grid, window, grid.finest)
        if zlib.crc32(finest.tobytes()) != checksums[window]:
            raise BrokenPromiseError(f"The whole {grid.finest} m grid is not that of its pieces.")
        for size in grid.resolutions[:-1]:
            written = _read_window(paths[size], grid, window, size)
            if not np.array_equal(written, _coarsened(finest, size // grid.finest)):
                raise BrokenPromiseError(f"The whole {size} m grid is not the sum of the finest.")

    with bounded_cache():
        list(in_order(of_window, grid.windows, threads))


def _coarsened(cells: Ints, factor: int) -> Ints:
    if factor == 1:
        return cells
    inside = block_sum(cells != NODATA, factor) > 0
    return np.where(inside, block_sum(cells.clip(0), factor), NODATA).astype(np.int64)


def _whole_units(census: YearCounts, per_unit: Floats, random: np.random.Generator) -> Ints:
    tiers = census.hierarchy.tiers
    steps, exact = [], per_unit
    for depth in reversed(range(len(tiers))):
        if depth < census.kept_tiers:
            # A whole count holds even where fractional ones within it were typed a little short.
            stated = census.counts[depth]
            exact = np.where((stated % 1 == 0) & (abs(stated - exact) < 1), stated, exact)
        parent = np.zeros(len(exact), int)
        parent[tiers[depth].of_unit] = tiers[depth - 1].of_unit if depth else 0
        steps.append((exact, parent))
        exact = sum_by(parent, exact)
    whole: Ints = np.rint(exact).astype(np.int64)
    for exact, parent in reversed(steps):
        whole = apportion(whole, exact, parent, random)
    return whole


def _squares(east: Ints, north: Ints, size: int) -> pa.Array:
    """As WKB, laid out directly: making a shape of each would take most of the table's time."""
    squares = np.empty(len(east), _WKB_SQUARE)
    squares["head"] = _WKB_HEAD
    squares["ring"] = np.stack([east, north], axis=1)[:, None] + size * _CORNERS
    layout = pa.binary(_WKB_SQUARE.itemsize)
    packed = pa.py_buffer(squares.view(np.uint8))
    return pa.Array.from_buffers(layout, len(squares), [None, packed]).cast(pa.binary())
