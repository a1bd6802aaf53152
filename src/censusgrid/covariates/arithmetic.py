"""Work out a formula on arrays, with the exact percentiles of a layer of any size."""

import ast
import math
from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from censusgrid.config.formulas import STATISTICS, name_of, names_in, parse
from censusgrid.core.arrays import Floats, Ints
from censusgrid.core.grid import Grid
from censusgrid.covariates.stack import Layer, Stack

_OPERATIONS: dict[object, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: np.logical_not,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "min": lambda *values: reduce(np.minimum, values),
    "max": lambda *values: reduce(np.maximum, values),
    "clip": np.clip,
    "where": np.where,
}
_HALF = 2**16
_MAGNITUDE = 2**31 - 1


class Formula:
    def __init__(self, text: str) -> None:
        self.names = names_in(text)
        self._root = parse(text)

    def __call__(self, values: Mapping[str, Floats], records: Mapping[str, Layer]) -> Floats:
        """NaN where a layer that it names is, or where the result is no number that fits."""
        with np.errstate(all="ignore"):
            result = _value(self._root, values, records).astype(np.float32)
        known = reduce(np.logical_and, (np.isfinite(values[name]) for name in self.names))
        return np.where(known & np.isfinite(result), result, np.nan)


def _value(root: ast.expr, values: Mapping[str, Floats], records: Mapping[str, Layer]) -> Floats:
    def apply(operation: object, *operands: Floats) -> Floats:
        # Truth values become 0 and 1 at once, since numpy adds them as "or".
        return np.asarray(_OPERATIONS[operation](*operands), np.float64)

    def value(node: ast.expr) -> Floats:
        if name := name_of(node):
            return values[name].astype(np.float64)
        match node:
            case ast.UnaryOp():
                return apply(type(node.op), value(node.operand))
            case ast.BinOp():
                return apply(type(node.op), value(node.left), value(node.right))
            case ast.BoolOp():
                return reduce(lambda *both: apply(type(node.op), *both), map(value, node.values))
            case ast.Compare():
                pairs = zip(
                    node.ops, pairwise(map(value, [node.left, *node.comparators])), strict=True
                )
                return reduce(np.multiply, (apply(type(op), *pair) for op, pair in pairs))
            case ast.Call(func=ast.Name(id=function), args=[layer]) if function in STATISTICS:
                return np.array(getattr(records[str(name_of(layer))], STATISTICS[function]))
            case ast.Call(func=ast.Name(id=function)):
                return apply(function, *map(value, node.args))
        return np.array(ast.literal_eval(node), np.float64)

    return value(root)


def percentile(stack: Stack, grid: Grid, name: str, percent: float) -> float:
    """The lowest value above the lowest `percent` of the cells.

    One pass counts the upper halves of the values' bits, and a second the lower halves.
    """

    def keys() -> Iterator[Ints]:
        for window in grid.windows:
            values = stack.read(grid.frame(window), [name])
            yield _ordered(values[np.isfinite(values)].view(np.int32)).astype(np.int64) + 2**31

    below = np.cumsum(sum(np.bincount(each // _HALF, minlength=_HALF) for each in keys()))
    rank = min(math.floor(round(below[-1] * percent / 100, 6)), below[-1] - 1)
    upper = int(np.searchsorted(below, rank, side="right"))
    inner = (each[each // _HALF == upper] % _HALF for each in keys())
    within = np.cumsum(sum(np.bincount(each, minlength=_HALF) for each in inner))
    lower = int(np.searchsorted(within, rank - (below[upper] - within[-1]), side="right"))
    return _ordered(np.array([upper * _HALF + lower - 2**31], np.int32)).view(np.float32).item()


def _ordered(bits: Ints) -> Ints:
    """From the bits of floats to integers in the same order, and back."""
    return np.where(bits < 0, bits ^ _MAGNITUDE, bits)
