"""PyKrige's variogram models, and their fit to the short distances that kriging uses."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
from pykrige import variogram_models

from censusgrid.core.arrays import Floats, ratio, sum_by

DEFAULT_MODEL = "exponential"
_LAGS = 12
_GRID_LAGS = range(1, 7)
# A little nugget keeps the system regular where two points coincide.
_NUGGET_SHARES = np.array([0.001, *np.linspace(0.05, 0.95, 19)])
_EXPONENTS = np.linspace(0.1, 1.9, 19)


@dataclass(frozen=True)
class Lags:
    """An empirical variogram."""

    distance: Floats
    semivariance: Floats
    pairs: Floats


@dataclass(frozen=True)
class Variogram:
    """In PyKrige's terms. `linear` and `power` have no sill, and pass `partial_sill` at `range`."""

    partial_sill: float
    range: float
    nugget: float
    model: str = DEFAULT_MODEL
    exponent: float = 1.0
    """Of the `power` model."""
    lags: Lags | None = field(default=None, compare=False)
    """What it was fitted to, if it was."""

    def semivariance(self, distance: Floats) -> Floats:
        """Between two different measurements. The nugget is noise, so it is above 0 even at 0."""
        shape = {"linear": [], "power": [self.exponent]}.get(self.model, [1])
        curve = getattr(variogram_models, f"{self.model}_variogram_model")
        return curve([self.partial_sill, *shape, self.nugget], distance / self.range)

    def correlation(self, distance: Floats) -> Floats:
        """Ordinary kriging ignores a constant, so this serves the models without a sill too."""
        return 1 - self.semivariance(distance) / (self.partial_sill + self.nugget)

    def system(self, points: Floats) -> Floats:
        """The matrix of ordinary kriging for each set of points along the leading axes."""
        count = points.shape[-2]
        offsets = points[..., :, None, :] - points[..., None, :, :]
        matrix = np.ones((*points.shape[:-2], count + 1, count + 1))
        matrix[..., :count, :count] = self.correlation(np.sqrt((offsets**2).sum(axis=-1)))
        matrix[..., range(count), range(count)] = 1
        matrix[..., count, count] = 0
        return matrix


def fit_variogram(
    distance: Floats, semivariance: Floats, pairs: Floats, model: str = DEFAULT_MODEL
) -> Variogram:
    """Least squares with gstat's weights, pairs ÷ distance², over a grid of shapes."""
    usable = (pairs > 0) & (distance > 0)
    distance, semivariance, pairs = distance[usable], semivariance[usable], pairs[usable]
    if not semivariance.any():
        return Variogram(1.0, float(distance.max(initial=1.0)), 0.001, model)
    curves = _unit_curves(model, distance)
    nugget = _NUGGET_SHARES[:, None, None]
    shapes = nugget + (1 - nugget) * np.array([each.semivariance(distance) for each in curves])
    weight = pairs / distance**2
    sills = (weight * shapes * semivariance).sum(axis=-1) / (weight * shapes**2).sum(axis=-1)
    misfit = (weight * (sills[..., None] * shapes - semivariance) ** 2).sum(axis=-1)
    best = np.unravel_index(misfit.argmin(), misfit.shape)
    sill, share = float(sills[best]), float(_NUGGET_SHARES[best[0]])
    lags = Lags(distance, semivariance, pairs)
    return replace(curves[best[1]], partial_sill=sill * (1 - share), nugget=sill * share, lags=lags)


def _unit_curves(model: str, distance: Floats) -> list[Variogram]:
    """The shapes to try, each with a partial sill of 1 and no nugget."""
    if model in ("linear", "power"):
        exponents = _EXPONENTS.tolist() if model == "power" else [1.0]
        return [Variogram(1, float(distance.max()), 0, model, each) for each in exponents]
    ranges = np.geomspace(distance.min(), 10 * distance.max(), 40)
    return [Variogram(1, each, 0, model) for each in ranges.tolist()]


def variogram_of_pairs(distance: Floats, difference: Floats, model: str) -> Variogram:
    """Lags hold equally many pairs, since units crowd in towns."""
    lag = np.argsort(np.argsort(distance, kind="stable")) * _LAGS // max(len(distance), 1)
    pairs = sum_by(lag, np.ones(len(lag)))
    semivariance = ratio(sum_by(lag, difference**2 / 2), pairs)
    return fit_variogram(ratio(sum_by(lag, distance), pairs), semivariance, pairs, model)


def variogram_of_rasters(
    rasters: Iterable[Floats], cell_size: float, model: str = DEFAULT_MODEL
) -> Variogram:
    """From pairs of cells along rows and columns. NaN is no value."""
    squares, pairs = np.zeros((2, len(_GRID_LAGS)))
    for raster in rasters:
        for index, lag in enumerate(_GRID_LAGS):
            for values in (raster, raster.T):
                difference = (values[lag:] - values[:-lag]).astype(np.float64)
                squares[index] += np.nansum(difference**2)
                pairs[index] += np.isfinite(difference).sum()
    distance = np.array(_GRID_LAGS) * float(cell_size)
    return fit_variogram(distance, ratio(squares / 2, pairs), pairs, model)
