"""The bundle's README and config."""

import io
import re
import sys
from collections.abc import Iterable, Mapping
from importlib import metadata
from pathlib import PurePosixPath
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from ruamel.yaml import YAML
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.representer import SafeRepresenter

from censusgrid.config.portable import WITHHELD
from censusgrid.config.publication import Publication
from censusgrid.publish.contents import Contents

_MEANINGS = {
    "grids": "`{method}/{year}/{cell size}m.tif`, each with a style that QGIS applies by itself",
    "tables": "Accuracy, each unit's total, the inputs' checksums, and notes on what was repaired",
    "figures": "The report's figures, for print",
    "exports": "The published grids in whole numbers, and tables of the cells that are not empty",
    "outlines": "The study area, for totals over other areas with `censusgrid zonal`",
    "compare": "Differences from other products",
    "sdg": "SDG indicator 11.3.1 per cell and per unit",
    "coefficients": "The regressions' intercepts and slopes",
    "uncorrected": "The models' densities per km², which do not keep the census counts",
    "stac": "A STAC catalogue of the grids",
    "config.yaml": "Every setting of the run",
    "versions.txt": "The software that made the results",
    "SHA256SUMS": "Checksums, for `sha256sum -c SHA256SUMS`",
}
_HOW_TO_SUPPLY = f"""\
# {WITHHELD} stands for a URL that was not published.
# Put your own URL in its place, or put the file with that sha256 in a folder and name the folder
# in the environment variable CENSUSGRID_MIRROR. A sha256 of zeros marks a file that was not read.
"""
_NEVER_READ = "0" * 64


def _plain(text: str) -> str:
    """Markdown shows it as typed, with no tag, link or new block."""
    return re.sub(r"[\\<\[`*]|^[#>|+=-]", r"\\\g<0>", " ".join(text.split()))


TEMPLATES = Environment(
    loader=PackageLoader("censusgrid.bundle", "assets"),
    autoescape=select_autoescape(["qml.j2"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
TEMPLATES.filters["plain"] = _plain


def readme(
    contents: Contents, publication: Publication, names: Iterable[str], simulated: bool
) -> str:
    present = {PurePosixPath(name).parts[0] for name in names}
    return TEMPLATES.get_template("README.md.j2").render(
        contents=contents,
        publication=publication,
        simulated=simulated,
        version=metadata.version("censusgrid"),
        files={name: meaning for name, meaning in _MEANINGS.items() if name in present},
    )


class _Representer(SafeRepresenter):
    def represent_text(self, text: str) -> ScalarNode:
        """A config is refused for a bare ideographic space, with which Chinese prose starts."""
        odd_space = re.search(r"[^\S ]", text)
        return self.represent_scalar("tag:yaml.org,2002:str", text, '"' if odd_space else None)


_Representer.add_representer(str, _Representer.represent_text)


def config(settings: Mapping[str, Any], checksums: Mapping[str, str] | None = None) -> str:
    """`checksums` are those of the files that were downloaded, by URL."""
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.Representer, writer.default_flow_style, writer.width = _Representer, False, sys.maxsize
    # The order of classes is that of the bands, which the methods' random draws depend on.
    writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    writer.dump(_pinned(settings, checksums or {}), text)
    return _HOW_TO_SUPPLY * (WITHHELD in text.getvalue()) + text.getvalue()


def _pinned(value: Any, checksums: Mapping[str, str]) -> Any:
    """With a `sha256` beside each withheld `url`, which is all that says which file it was."""

    def of_urls(urls: Any) -> Any:
        if isinstance(urls, dict):
            return {year: of_urls(each) for year, each in urls.items()}
        return [checksums.get(url, _NEVER_READ) for url in urls]

    if isinstance(value, list):
        return [_pinned(each, checksums) for each in value]
    if not isinstance(value, dict):
        return value
    pinned: dict[Any, Any] = {}
    for key, each in value.items():
        pinned.setdefault(key, _pinned(each, checksums))
        if key == "url" and _lists_withheld(each):
            pinned["sha256"] = value.get("sha256") or of_urls(each)
    return pinned


def _lists_withheld(urls: Any) -> bool:
    if isinstance(urls, dict):
        return any(_lists_withheld(each) for year, each in urls.items() if isinstance(year, int))
    return isinstance(urls, list) and any(str(url).startswith(WITHHELD) for url in urls)
