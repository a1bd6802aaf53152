"""The exponential variogram, and its fit to the short distances that kriging uses."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from censusgrid.core.arrays import Floats, ratio, sum_by

_LAGS = 12
_GRID_LAGS = range(1, 7)
# A little nugget keeps the system regular where two points coincide.
_NUGGET_SHARES = np.array([0.001, *np.linspace(0.05, 0.95, 19)])


@dataclass(frozen=True)
class Lags:
    """An empirical variogram."""

    distance: Floats
    semivariance: Floats
    pairs: Floats


@dataclass(frozen=True)
class Variogram:
    """In PyKrige's terms: 95 % of the partial sill is reached at `range`."""

    partial_sill: float
    range: float
    nugget: float
    lags: Lags | None = field(default=None, compare=False)
    """What it was fitted to, if it was."""

    def semivariance(self, distance: Floats) -> Floats:
        return (self.partial_sill + self.nugget) * (1 - self.correlation(distance))

    def correlation(self, distance: Floats) -> Floats:
        """Between two different measurements. The nugget is noise, so it is below 1 even at 0."""
        shared = self.partial_sill / (self.partial_sill + self.nugget)
        return shared * np.exp(distance * (-3 / self.range))

    def system(self, points: Floats) -> Floats:
        """The matrix of ordinary kriging for each set of points along the leading axes."""
        count = points.shape[-2]
        offsets = points[..., :, None, :] - points[..., None, :, :]
        matrix = np.ones((*points.shape[:-2], count + 1, count + 1))
        matrix[..., :count, :count] = self.correlation(np.sqrt((offsets**2).sum(axis=-1)))
        matrix[..., range(count), range(count)] = 1
        matrix[..., count, count] = 0
        return matrix


def fit_variogram(distance: Floats, semivariance: Floats, pairs: Floats) -> Variogram:
    """Least squares with gstat's weights, pairs ÷ distance², over a grid of shapes."""
    usable = (pairs > 0) & (distance > 0)
    distance, semivariance, pairs = distance[usable], semivariance[usable], pairs[usable]
    if not semivariance.any():
        return Variogram(1.0, float(distance.max(initial=1.0)), 0.001)
    ranges = np.geomspace(distance.min(), 10 * distance.max(), 40)
    nugget = _NUGGET_SHARES[:, None, None]
    shapes = nugget + (1 - nugget) * (1 - np.exp(-3 * distance / ranges[:, None]))
    weight = pairs / distance**2
    sills = (weight * shapes * semivariance).sum(axis=-1) / (weight * shapes**2).sum(axis=-1)
    misfit = (weight * (sills[..., None] * shapes - semivariance) ** 2).sum(axis=-1)
    best = np.unravel_index(misfit.argmin(), misfit.shape)
    sill, share = float(sills[best]), float(_NUGGET_SHARES[best[0]])
    lags = Lags(distance, semivariance, pairs)
    return Variogram(sill * (1 - share), float(ranges[best[1]]), sill * share, lags)


def variogram_of_pairs(distance: Floats, difference: Floats) -> Variogram:
    """Lags hold equally many pairs, since units crowd in towns."""
    lag = np.argsort(np.argsort(distance, kind="stable")) * _LAGS // max(len(distance), 1)
    pairs = sum_by(lag, np.ones(len(lag)))
    return fit_variogram(
        ratio(sum_by(lag, distance), pairs), ratio(sum_by(lag, difference**2 / 2), pairs), pairs
    )


def variogram_of_rasters(rasters: Iterable[Floats], cell_size: float) -> Variogram:
    """From pairs of cells along rows and columns. NaN is no value."""
    squares, pairs = np.zeros((2, len(_GRID_LAGS)))
    for raster in rasters:
        for index, lag in enumerate(_GRID_LAGS):
            for values in (raster, raster.T):
                difference = (values[lag:] - values[:-lag]).astype(np.float64)
                squares[index] += np.nansum(difference**2)
                pairs[index] += np.isfinite(difference).sum()
    return fit_variogram(np.array(_GRID_LAGS) * float(cell_size), ratio(squares / 2, pairs), pairs)
