"""Build one covariate, with a value in every cell of the study area."""

import pickle
import tempfile
from collections.abc import Sequence
from functools import cached_property
from importlib import import_module

import numpy as np

from censusgrid.config.covariates import Covariate, module_of
from censusgrid.core.arrays import Bools, Floats, Ints, ratio, sum_by
from censusgrid.core.grid import Frame, Grid
from censusgrid.core.store import Windowed
from censusgrid.core.threads import Lazy
from censusgrid.covariates.stack import Blocks, Layer, Layers, Renderer
from censusgrid.errors import Caution, InputError, listing

_FEW_GAPS = 0.05


def build_covariate(
    name: str,
    spec: Covariate,
    grid: Grid,
    cuts: Sequence[Windowed],
    output: Layers,
    threads: int = 1,
    given: Sequence[object] = (),
) -> list[str]:
    """The study area is what any of `cuts` covers. Returns notes on what was filled or skipped.

    `given` is what the kind reads besides files: the `Stack` of the covariates that it names, or
    for one that reads counts the `Partition` and the `KnownCounts`.
    """
    renderer: Renderer = getattr(import_module(module_of(spec)), f"draw_{spec.kind}")(
        spec, grid, *given
    )
    names = [f"{name}.{layer}" if layer else name for layer in renderer.names]
    statistics, overview = _Statistics(len(names)), Overview(grid.extent(), len(names))

    def draw(window: int) -> tuple[Floats, Bools]:
        inside = np.zeros(grid.frame(window).shape, bool)
        for cut in cuts:
            if window in cut:
                inside.ravel()[cut[window]["cell"]] = True
        return np.where(inside, renderer.render(window).astype(np.float32), np.nan), inside

    with (
        output.writing(grid, len(names)) as write,
        tempfile.TemporaryFile() as unfinished,
    ):

        def finish(window: int, values: Floats, inside: Bools) -> None:
            statistics.add(values[:, inside])
            write(grid.frame(window), values)

        waiting, cells, gap_cells = [], 0, 0
        for window, (values, inside) in Lazy(draw, grid.windows).stream(threads):
            gaps = inside & np.isnan(values).any(axis=0)
            cells += int(inside.sum())
            gap_cells += int(gaps.sum())
            if spec.fill == "nearest":
                overview.add(grid.frame(window), values, inside & ~gaps)
            else:
                _fill(values, gaps, spec.fill)
            if spec.fill == "nearest" and gaps.any():
                waiting.append(window)
                pickle.dump((values, inside), unfinished, protocol=5)
            else:
                finish(window, values, inside)

        if gap_cells == cells:
            subject = listing(spec.files()) or f"The covariate {name}"
            raise InputError(f"{subject} has no data in the study area.")
        if statistics.is_only(renderer.blank) and not getattr(spec, "sparse", False):
            raise InputError(
                f"{listing(spec.files())} misses the study area: its features lie outside the "
                "units. Is its CRS right? If so, drop the covariate or set `sparse: true`."
            )
        unfinished.seek(0)
        for window in waiting:
            values, inside = pickle.load(unfinished)
            gaps = inside & np.isnan(values).any(axis=0)
            _fill(values, gaps, overview.nearest(grid.frame(window), gaps))
            finish(window, values, inside)

        gap_share = gap_cells / statistics.cells
        layers = statistics.layers(names, renderer, gap_share)
        output.describe(layers, overview.empty if waiting else None)

    notes = renderer.notes + [
        Caution(f"{each.name} is constant") for each in layers if not each.deviation
    ]
    if gap_cells:
        filling = "the nearest value" if spec.fill == "nearest" else f"{spec.fill:g}"
        note = f"{100 * gap_share:.3g} % of the cells had no data and took {filling}"
        notes.append(Caution(note) if gap_share > _FEW_GAPS else note)
    return notes


def _fill(values: Floats, gaps: Bools, filling: Floats | float) -> None:
    """A layer that has a value in a cell keeps it, though another has none."""
    values[:, gaps] = np.where(np.isnan(values[:, gaps]), filling, values[:, gaps])


class _Statistics:
    def __init__(self, layers: int) -> None:
        self.cells = 0
        self.sum, self.squares, self.nonzero = np.zeros((3, layers))
        self.minimum, self.maximum = np.full(layers, np.inf), np.full(layers, -np.inf)

    def add(self, values: Floats) -> None:
        values = np.ascontiguousarray(values, np.float64)
        self.cells += values.shape[1]
        self.sum += values.sum(axis=1)
        self.squares += np.einsum("ij,ij->i", values, values)
        self.nonzero += np.count_nonzero(values, axis=1)
        self.minimum = np.minimum(self.minimum, values.min(axis=1, initial=np.inf))
        self.maximum = np.maximum(self.maximum, values.max(axis=1, initial=-np.inf))

    def is_only(self, value: float | None) -> bool:
        return value is not None and self.minimum.min() == self.maximum.max() == np.float32(value)

    def layers(self, names: list[str], renderer: Renderer, gap_share: float) -> list[Layer]:
        mean = self.sum / self.cells
        variance = (self.squares / self.cells - mean**2).clip(0) * (self.maximum > self.minimum)
        columns = [mean, np.sqrt(variance), self.minimum, self.maximum, self.nonzero / self.cells]
        columns.append(np.full(len(names), gap_share))
        return [
            Layer(name, renderer.nature, renderer.source_metres, *figures)
            for name, figures in zip(names, np.transpose(columns).tolist(), strict=True)
        ]


class Overview:
    """Means over blocks, to fill gaps from."""

    def __init__(self, extent: Frame, layers: int) -> None:
        self._blocks = Blocks(extent)
        self._sums = np.zeros((self._blocks.count, layers))
        self._cells = np.zeros(len(self._sums))

    def add(self, frame: Frame, values: Floats, known: Bools) -> None:
        blocks = self._blocks.of(frame)[known]
        if len(blocks):
            first = blocks.min()
            span = slice(first, blocks.max() + 1)
            self._sums[span] += sum_by(blocks - first, values[:, known].T)
            self._cells[span] += np.bincount(blocks - first)

    @property
    def empty(self) -> Bools:
        return self._cells == 0

    def nearest(self, frame: Frame, gaps: Bools) -> Floats:
        """Call once everything has been added."""
        blocks = self._nearest_with_data[self._blocks.of(frame)[gaps]]
        return ratio(self._sums[blocks].T, self._cells[blocks])

    @cached_property
    def _nearest_with_data(self) -> Ints:
        from scipy.ndimage import distance_transform_edt

        empty = self.empty.reshape(self._blocks.shape)
        place = distance_transform_edt(empty, return_distances=False, return_indices=True)
        return np.ravel_multi_index(tuple(place), empty.shape).ravel()
