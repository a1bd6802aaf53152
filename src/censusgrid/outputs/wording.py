"""How the report and the bundle put numbers, years and lists in words."""

import math
from collections.abc import Iterable

MINUS = "\N{MINUS SIGN}"
UNKNOWN = "\N{EN DASH}"
SPACE = "\N{NO-BREAK SPACE}"


def number(value: float, digits: int = 3) -> str:
    """With at least `digits` significant digits, and never an exponent."""
    if not math.isfinite(value):
        return UNKNOWN
    decimals = max(digits - 1 - math.floor(math.log10(abs(value))), 0) if value else 0
    text = f"{value + 0:,.{min(decimals, 12)}f}".replace("-", MINUS)
    return text.rstrip("0").rstrip(".") if decimals else text


def rough(value: float, digits: int = 2) -> str:
    return number(float(f"{value:.{digits}g}"), digits)


def signed(value: float) -> str:
    return f"+{number(value)}" if value > 0 else number(value)


def fixed(value: float, decimals: int) -> str:
    return f"{value:z,.{decimals}f}".replace("-", MINUS) if math.isfinite(value) else UNKNOWN


def percent(value: float) -> str:
    return f"{fixed(value, 1)}{SPACE}%" if math.isfinite(value) else UNKNOWN


def relative_change(before: float, after: float) -> str:
    return "+" * int(after > before) + percent(100 * (after / before - 1)) if before else UNKNOWN


def length(metres: float) -> str:
    return f"{number(metres / 1000, 4)}{SPACE}km" if metres >= 1000 else f"{metres:g}{SPACE}m"


def area(km2: float) -> str:
    return f"{rough(km2)}{SPACE}km²"


def joined(items: Iterable[object]) -> str:
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last


def in_year(year: int) -> str:
    """Nothing for the year 0 of an undated census."""
    return f" in {year}" if year else ""


def suffix(year: int) -> str:
    """Of a figure's file."""
    return f"-{year}" if year else ""


def sentence_case(text: str) -> str:
    """Names such as `pH` and `GDP` keep their capitals."""
    return text[:1].upper() + text[1:] if text.partition(" ")[0].islower() else text


def shortened(text: str, letters: int) -> str:
    return text if len(text) <= letters else text[: letters - 1] + "…"
