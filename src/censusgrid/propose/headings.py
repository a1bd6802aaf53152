"""What a column's heading suggests that it holds."""

import re

from censusgrid.retrieve.labels import folded

_PEOPLE = re.compile(
    r"pop|pob|einw|bev[oö]lk|resident|inhab|habit|inwoner|penduduk|persons|people|населен|人口"
)
_AMOUNT = re.compile(r"tot|count(?![yr])|value|wert|zahl|jumlah|gesamt|合计|总")
_OTHER = re.compile(
    r"dens|dicht|area|fl[aä]+e?che|length|ratio|share|percent|%|male|women|[男女比]|"
    r"code|^id|id$|fips|^nr|year|jahr"
)


def countlike(heading: str) -> int:
    """Above 0 for a likely count of people, below 0 for an unlikely one."""
    text = folded(heading)
    return (
        2 * bool(_PEOPLE.search(text)) + bool(_AMOUNT.search(text)) - 3 * bool(_OTHER.search(text))
    )
