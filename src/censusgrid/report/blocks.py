"""What a section is made of. All text is plain, and is escaped later."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Note:
    """A paragraph in small print."""

    text: str


@dataclass
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1
    """How many columns, from the left, hold text and not numbers."""
    holds_notes: bool = False
    """Notes may quote a private URL or its file's name, which the bundle's copy must not."""

    def __post_init__(self) -> None:
        """An undated census leaves the column of years blank, and does without it."""
        if "Year" in self.header:
            at = self.header.index("Year")
            if not any(row[at] for row in self.rows):
                self.header = [*self.header[:at], *self.header[at + 1 :]]
                self.rows = [[*row[:at], *row[at + 1 :]] for row in self.rows]
                self.labels -= 1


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


def by_age(
    table_of: Callable[[list[T]], Table], items: Sequence[T], latest: list[T]
) -> list[Block]:
    """A table of the `latest` items, and on request one of the others."""
    if earlier := [each for each in items if each not in latest]:
        return [table_of(latest), Collapsible("Earlier years", [table_of(earlier)])]
    return [table_of(latest)]
