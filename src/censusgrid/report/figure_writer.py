"""Give figures one style, and write each as SVG and PDF."""

import io
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib as mpl
import matplotlib.style
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from censusgrid.core.files import replacing
from censusgrid.outputs.wording import length, shortened
from censusgrid.report.blocks import Picture
from censusgrid.report.results import Results

NARROW, WIDE = 4.7, 7.1
"""Inches: a column and a half of a journal, and its page."""
INK, FAINT, RULE = "#1c2128", "#59636e", "#d1d9e0"
MARGIN = 0.1
CAPTIONS = "captions.txt"
_LETTER_WIDTH = 0.56
_HANDLE_LETTERS = 8
_MAX_CREDIT_LETTERS = 500
FAMILY = "DejaVu Sans"
"""It comes with matplotlib, and has the Latin, Greek and Cyrillic scripts."""
_PREFERRED = ["Noto Sans CJK", "Source Han Sans", "Noto Sans", "PingFang", "Microsoft YaHei"]
# Their glyph for every letter is a box.
_BOXES = "Last ?Resort"

_STYLE = {
    "font.size": 8,
    "font.sans-serif": [FAMILY, "Verdana", "Arial"],
    "text.color": INK,
    "text.parse_math": False,
    "text.hinting": "none",
    "axes.edgecolor": FAINT,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 8,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.axisbelow": True,
    "figure.labelsize": 8,
    "grid.color": RULE,
    "grid.linewidth": 0.4,
    "legend.frameon": False,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "savefig.dpi": 300,
    "svg.fonttype": "none",
    "svg.hashsalt": "censusgrid",
    "pdf.fonttype": 42,
}


def new_figure(width: float, height: float) -> Figure:
    """In inches, without the heading and the footer that `FigureWriter.write` adds."""
    figure = Figure((width, height))
    FigureCanvasAgg(figure)
    return figure


def panels_by_step(steps: Sequence[int], height: float, **options: Any) -> tuple[Figure, Any]:
    """A row of axes, one for each resolution that a method steps to."""
    figure = new_figure(WIDE if len(steps) > 1 else NARROW, height)
    panels = figure.subplots(1, len(steps), squeeze=False, **options)[0]
    for axes, step in zip(panels, steps, strict=True):
        axes.set_title(f"Step to {length(step)}")
    return figure, panels


def arrange(figure: Figure, key: Sequence[Artist] = ()) -> None:
    """Once, where a layout engine would run again for each format. The key goes underneath."""
    if key:
        letters = sum(len(str(each.get_label())) + _HANDLE_LETTERS for each in key)
        fits = letters * _LETTER_WIDTH * mpl.rcParams["font.size"] / 72 <= figure.get_figwidth()
        figure.legend(handles=key, loc="outside lower center", ncols=len(key) if fits else 2)
    ConstrainedLayoutEngine(w_pad=MARGIN / 2, h_pad=MARGIN / 2).execute(figure)
    for legend in figure.legends:
        # It would otherwise follow the edge of the file, and cover the footer.
        legend.set_bbox_to_anchor((0, 0, 1, 1), figure.transFigure)


@contextmanager
def figure_style() -> Iterator[None]:
    """Whatever the user's matplotlibrc says."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # Layout measures names that only the reader's browser may be able to draw.
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does")
        yield


class FigureWriter:
    def __init__(self, results: Results, folder: Path) -> None:
        self._results, self._folder = results, folder
        self._captions: list[str] = []
        self.stand_ins: dict[str, str] = {}
        """What the PDFs show for words that no installed font has."""
        self._credit = _credit(results)

    def write(
        self,
        figure: Figure,
        name: str,
        title: str,
        subtitle: str,
        caption: str,
        inputs: Sequence[str] = (),
    ) -> Picture:
        study = shortened(self._results.contents.name, 60)
        simulated = " (simulated data)" * self._results.simulated
        top = _add_lines(figure, f"{study}{simulated} · {subtitle}", 7.5, FAINT, 0.04, upwards=True)
        top = _add_lines(figure, title, 10.5, INK, top, upwards=True)
        bottom = _add_lines(figure, self._credit, 5.5, FAINT, 0, upwards=False)
        width, height = figure.get_size_inches()
        box = Bbox([[0, -bottom - MARGIN / 2], [width, height + top + MARGIN / 2]])

        # XML allows no control characters.
        _reword(figure, lambda text: re.sub(r"[\x00-\x1f\ufffe\uffff]", " ", text))
        svg = self._svg(figure, box)
        self._save(f"{name}.svg", svg)
        self._save(f"{name}.pdf", self._pdf(figure, box))
        self._captions.append(f"{name}\n{title}{simulated}. {caption}\n")
        return Picture(name, title, caption, svg, (box.width, box.height), inputs)

    def close(self) -> None:
        key = [f"{mark} in a PDF stands for {word}\n" for word, mark in self.stand_ins.items()]
        self._save(CAPTIONS, "\n".join(self._captions + key).encode())

    def _svg(self, figure: Figure, box: Bbox) -> bytes:
        file = io.BytesIO()
        figure.savefig(file, format="svg", bbox_inches=box, metadata={"Date": None})
        # Images here are finer than a screen, and unsmoothed their thin borders would break up.
        return re.sub(rb'(<image [^>]*) style="image-rendering:[^"]*"', rb"\1", file.getvalue())

    def _pdf(self, figure: Figure, box: Bbox) -> bytes:
        texts = figure.findobj(Text)
        families, missing = families_for("".join(text.get_text() for text in texts))
        for text in texts:
            text.set_fontfamily(families)
        if missing:
            words = re.compile(f"[{re.escape(''.join(missing))}]+")
            _reword(figure, lambda text: words.sub(self._stand_in, text))
        file = io.BytesIO()
        # Journals ask for TrueType, as which other families often cannot be embedded.
        with mpl.rc_context({"pdf.fonttype": 42 if families == [FAMILY] else 3}):
            figure.savefig(file, format="pdf", bbox_inches=box, metadata={"CreationDate": None})
        return file.getvalue()

    def _stand_in(self, word: re.Match[str]) -> str:
        return self.stand_ins.setdefault(word[0], f"[{len(self.stand_ins) + 1}]")

    def _save(self, name: str, content: bytes) -> None:
        with replacing(self._folder / name) as draft:
            draft.write_bytes(content)


def _credit(results: Results) -> str:
    """Whole or not at all, since a cut one would leave somebody out."""
    terms = " · ".join(dict.fromkeys(filter(None, (r["licence"] for r in results.rows("inputs")))))
    if len(terms) > _MAX_CREDIT_LETTERS:
        terms = "see tables/inputs.csv for the licences and credits"
    return terms and f"Data: {terms}"


def _reword(figure: Figure, change: Callable[[str], str]) -> None:
    for axis in figure.findobj(Axis):
        # Ticks take their text from the formatter each time they are drawn.
        labels = [label.get_text() for label in axis.get_ticklabels()]
        if (changed := list(map(change, labels))) != labels:
            axis.set_ticks(axis.get_ticklocs(), changed)
    for text in figure.findobj(Text):
        text.set_text(change(text.get_text()))


def _add_lines(
    figure: Figure, text: str, points: float, colour: str, start: float, upwards: bool
) -> float:
    """Lines above or below the figure, `start` inches from it. Returns where they end."""
    width, height = figure.get_size_inches()
    lines = _wrapped(text, (width - 2 * MARGIN) * 72 / points / _LETTER_WIDTH)
    leading = 1.4 * points / 72
    for index, line in enumerate(reversed(lines) if upwards else lines):
        offset = start + index * leading
        y = height + offset + leading / 4 if upwards else -offset - leading * 3 / 4
        figure.text(MARGIN / width, y / height, line, size=points, color=colour)
    return start + len(lines) * leading


def _wrapped(text: str, letters: float) -> list[str]:
    """Unlike textwrap, this knows that Chinese letters are twice as wide and need no spaces."""
    lines: list[str] = []
    for word in re.findall(r"[ \n]*(?:[\u2e80-\ud7ff]|[^ \n\u2e80-\ud7ff]{1,40})", text):
        joined = "".join([*lines[-1:], word])
        if lines and sum(1 + (unicodedata.east_asian_width(c) == "W") for c in joined) <= letters:
            lines[-1] = joined
        else:
            lines.append(word.lstrip())
    return lines


def families_for(text: str) -> tuple[list[str], set[str]]:
    """The installed families that `text` needs, and the letters that none has."""
    families = [FAMILY]
    missing = set(text) - {"\n"} - _letters(FAMILY)
    for family in _installed() if missing else []:
        if found := missing & _letters(family):
            families.append(family)
            if not (missing := missing - found):
                break
    return families, missing


def _installed() -> list[str]:
    def rank(family: str) -> tuple[list[bool], bool, str]:
        return [not family.startswith(each) for each in _PREFERRED], "SC" not in family, family

    fonts = font_manager.fontManager.ttflist
    # The families for mathematics have other glyphs than their letters say.
    names = {font.name for font in fonts if not re.match(f"{_BOXES}|cm|STIX", font.name)}
    return sorted(names, key=rank)


@cache
def _letters(family: str) -> set[str]:
    path = font_manager.findfont(font_manager.FontProperties(family=[family]))
    return set(map(chr, font_manager.get_font(path).get_charmap()))
