"""What a section is made of. All text is plain, and the template escapes it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass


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
