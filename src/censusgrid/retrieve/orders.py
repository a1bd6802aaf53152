"""Downloads in one process, for what does not run as a workflow."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from censusgrid.config.catalogue import Extract
from censusgrid.config.downloads import Download
from censusgrid.config.fields import Section
from censusgrid.layout import FETCHED_FILES, fill
from censusgrid.retrieve.area import Area
from censusgrid.retrieve.cache import Cache
from censusgrid.retrieve.downloads import fetch_download
from censusgrid.retrieve.extracts import fetch_extract

S = TypeVar("S", bound=Section)


def fetch_all(
    orders: Mapping[str, Download | Extract], run: Path, cache: Cache, area: Area | None = None
) -> None:
    """Without an area, products of the catalogue are left for later."""
    for key, order in orders.items():
        folder = run / fill(FETCHED_FILES, order=key)
        if isinstance(order, Download):
            fetch_download(order, folder, cache)
        elif area:
            fetch_extract(order, area, folder, cache)


def located(section: S, run: Path) -> S:
    """The section as a job in the folder `run` sees it."""
    keys = section.order_keys()
    return section.located({key: run / fill(FETCHED_FILES, order=key) for key in keys})
