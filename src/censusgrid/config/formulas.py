"""The grammar of formulas. They are parsed as Python, but never run as Python."""

import ast
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from censusgrid.errors import listing

FUNCTIONS = {
    "abs": 1,
    "sqrt": 1,
    "exp": 1,
    "log": 1,
    "min": None,
    "max": None,
    "clip": 3,
    "where": 3,
}
"""With the number of arguments; None for two or more."""
STATISTICS = {
    "study_min": "minimum",
    "study_max": "maximum",
    "study_mean": "mean",
    "study_std": "deviation",
}
"""With the field of a layer's record that holds each."""

_LONGEST = 500
_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.USub, ast.UAdd, ast.Not)
_COMPARISONS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq)


def parse(formula: str) -> ast.expr:
    try:
        return ast.parse(" ".join(formula.strip().splitlines()), mode="eval").body
    except SyntaxError as error:
        raise ValueError(f"'{formula}' is not a formula: {error.msg}") from None


def name_of(node: ast.expr) -> str | None:
    """The layer that a node names: bare, dotted or in quotes."""
    match node:
        case ast.Name(id=name) | ast.Constant(value=str(name)):
            return name
        case ast.Attribute(value=ast.Name(id=covariate), attr=layer):
            return f"{covariate}.{layer}"
    return None


def names_in(formula: str) -> list[str]:
    return list(dict.fromkeys(_names(parse(formula))))


def uses_statistics(formula: str) -> bool:
    calls = (node for node in ast.walk(parse(formula)) if isinstance(node, ast.Call))
    return any(name_of(call.func) in STATISTICS for call in calls)


def _names(node: ast.expr) -> list[str]:
    """Refuses whatever is not in the grammar."""
    if name := name_of(node):
        return [name]
    match node:
        case ast.Constant(value=int() | float()):
            operands = []
        case ast.UnaryOp(op=operator) if isinstance(operator, _OPERATORS):
            operands = [node.operand]
        case ast.BinOp(op=operator) if isinstance(operator, _OPERATORS):
            operands = [node.left, node.right]
        case ast.Compare(ops=operators) if all(isinstance(op, _COMPARISONS) for op in operators):
            operands = [node.left, *node.comparators]
        case ast.BoolOp(values=operands):
            pass
        case ast.Call(func=ast.Name(id=function), args=operands, keywords=[]):
            _check_call(function, operands)
        case _:
            raise ValueError(
                f"a formula cannot hold '{ast.unparse(node)}'. It takes layers, numbers, "
                f"+ - * / **, comparisons, and, or, not, and {listing(FUNCTIONS)}"
            )
    return [name for operand in operands for name in _names(operand)]


def _check_call(function: str, arguments: list[ast.expr]) -> None:
    if function in STATISTICS:
        if len(arguments) != 1 or not name_of(arguments[0]):
            raise ValueError(f"{function}() takes the name of a layer")
    elif function not in FUNCTIONS:
        known = listing([*FUNCTIONS, *STATISTICS], limit=20)
        raise ValueError(f"no function {function}(); there are {known}")
    elif len(arguments) != (FUNCTIONS[function] or max(len(arguments), 2)):
        raise ValueError(f"{function}() takes {FUNCTIONS[function] or 'two or more'} argument(s)")


def _checked(formula: str) -> str:
    if len(formula) > _LONGEST:
        raise ValueError(f"a formula has at most {_LONGEST} characters: split it into covariates")
    if not names_in(formula):
        raise ValueError(f"'{formula}' names no layer")
    return formula


def _by_layer(value: Any) -> Any:
    """A lone formula is checked here too, so that its error names no empty layer."""
    return value if isinstance(value, dict) else {"": _checked(str(value))}


_Formula = Annotated[str, AfterValidator(_checked)]
_LayerName = Annotated[str, StringConstraints(pattern=r"^(\w[\w-]*)?$", max_length=60)]

Formulas = Annotated[
    dict[_LayerName, _Formula],
    Field(min_length=1),
    BeforeValidator(_by_layer, json_schema_input_type=str | dict[str, str]),
]
"""One formula, or one for each named layer."""
