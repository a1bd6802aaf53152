"""What a section is made of, and how it words numbers. All text is plain, and is escaped later."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

MINUS = "\N{MINUS SIGN}"
UNKNOWN = "\N{EN DASH}"
SPACE = "\N{NO-BREAK SPACE}"


@dataclass(frozen=True)
class Note:
    """A paragraph in small print."""

    text: str


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1
    """How many columns, from the left, hold text and not numbers."""
    holds_notes: bool = False
    """Notes may quote a private URL or its file's name, which the bundle's copy must not."""


@dataclass(frozen=True)
class Picture:
    name: str
    """Of its files, without the suffix."""
    title: str
    caption: str
    svg: bytes
    inches: tuple[float, float]
    inputs: Sequence[str] = ()
    """Those whose values can be read from it, as `publication.share` names them."""


@dataclass(frozen=True)
class Gallery:
    """Side by side where there is room."""

    pictures: Sequence[Picture]


@dataclass(frozen=True)
class Collapsible:
    """Shown on request, and in print."""

    title: str
    blocks: Sequence["Block"]


Block = str | Note | Table | Gallery | Collapsible


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    blocks: Sequence[Block]


def pictures_in(blocks: Iterable[Block]) -> Iterator[Picture]:
    for block in blocks:
        if isinstance(block, Gallery):
            yield from block.pictures
        elif isinstance(block, Collapsible):
            yield from pictures_in(block.blocks)


def first_and_last(yearly: Sequence[Picture]) -> Gallery:
    """The years between are only files, which keeps the page small."""
    return Gallery([yearly[0], yearly[-1]] if len(yearly) > 1 else yearly)


def by_method(pictures: Sequence[Picture]) -> list[Block]:
    """The first two, and the others on request."""
    shown, others = Gallery(pictures[:2]), Gallery(pictures[2:])
    return [shown, Collapsible("Other methods", [others])] if others.pictures else [shown]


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
