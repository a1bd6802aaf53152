"""`kind: unmix`."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from censusgrid.config.derived import PurePlaces, UnmixCovariate
from censusgrid.core.arrays import Floats
from censusgrid.core.grid import Grid
from censusgrid.core.ground import transformer
from censusgrid.covariates.layers import Renderer
from censusgrid.covariates.references import finest_source, names, resolve
from censusgrid.covariates.stack import Stack
from censusgrid.errors import InputError, listing

# Spectra are read as float32, so differences below this are rounding.
_DISTINCT = 1e-6


def renderer(spec: UnmixCovariate, grid: Grid, stack: Stack) -> Renderer:
    layers = resolve(stack, spec.of)
    bands, spectra = names(layers), []
    for name, member in spec.endmembers.items():
        if isinstance(member, PurePlaces):
            member = _spectrum_at(member, name, grid, stack, bands)
        if len(member) != len(bands):
            raise InputError(f"The endmember {name} needs one value for each of {listing(bands)}.")
        spectra.append(member)
    endmembers = np.array(spectra)
    if np.linalg.matrix_rank(endmembers[1:] - endmembers[0], rtol=_DISTINCT) < len(spectra) - 1:
        raise InputError(
            f"{len(bands)} band(s) cannot tell {listing(spec.endmembers)} apart: one is a "
            "combination of the others. Leave an endmember out, or add a band."
        )

    def render(window: int) -> Floats:
        values = stack.read(grid.frame(window), bands)
        inside = np.isfinite(values[0])
        shares = np.full((len(spectra), *inside.shape), np.nan)
        shares[:, inside] = fractions(values[:, inside].T, endmembers).T
        return shares

    means = np.array([layer.mean for layer in layers])
    misfit = np.linalg.norm(fractions(means[None], endmembers)[0] @ endmembers - means)
    notes = ["the mean spectrum is far from any mixture: are the endmembers in the bands' units?"]
    is_far = misfit > np.linalg.norm(means) / 2
    return Renderer(
        list(spec.endmembers), "share", finest_source(layers), render, notes * int(is_far)
    )


def fractions(spectra: Floats, endmembers: Floats) -> Floats:
    """Fully constrained least squares, a row per spectrum.

    The best mixture is the best unconstrained one of some subset of the endmembers, and trying
    every subset on all rows at once is ten times faster than scipy's `nnls` per row.
    """
    best, least = np.zeros((len(spectra), len(endmembers))), np.full(len(spectra), np.inf)
    for size in range(1, len(endmembers) + 1):
        for first, *others in combinations(range(len(endmembers)), size):
            edges, offsets = endmembers[others] - endmembers[first], spectra - endmembers[first]
            shares = offsets @ np.linalg.pinv(edges)
            residuals, rest = offsets - shares @ edges, 1 - shares.sum(axis=1)
            error = np.einsum("ij,ij->i", residuals, residuals)
            better = np.flatnonzero((error < least) & (rest >= 0) & (shares >= 0).all(axis=1))
            least[better], best[better] = error[better], 0
            best[better[:, None], [first, *others]] = np.column_stack([rest, shares])[better]
    return best


def _spectrum_at(
    member: PurePlaces, name: str, grid: Grid, stack: Stack, bands: list[str]
) -> list[float]:
    spectra, size = [], grid.finest
    for place in member.places:
        x, y = np.nan_to_num(transformer("EPSG:4326", grid.crs).transform(*place), posinf=1e12)
        left, top = x - (x - grid.left) % size, y + (grid.top - y) % size
        spectra.append(
            stack.read(replace(grid.extent(), left=left, top=top, rows=1, columns=1), bands)
        )
        if np.isnan(spectra[-1]).any():
            raise InputError(
                f"The place {list(place)} of the endmember {name} is outside the study area. "
                "Give longitude first, then latitude."
            )
    return np.mean(spectra, axis=0, dtype=np.float64).ravel().tolist()
