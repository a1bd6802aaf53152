"""Fonts for the names in a PDF, which unlike a browser cannot look for them later."""

import re
from functools import cache

from matplotlib import font_manager

FAMILY = "DejaVu Sans"
"""It comes with matplotlib, and has the Latin, Greek and Cyrillic scripts."""
_PREFERRED = ["Noto Sans CJK", "Source Han Sans", "Noto Sans", "PingFang", "Microsoft YaHei"]
# Their glyph for every letter is a box.
_BOXES = "Last ?Resort"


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
