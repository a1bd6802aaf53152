"""Names for columns that join those of a table."""

from collections.abc import Iterable


def unused(name: str, taken: Iterable[str]) -> str:
    """Prefixed until it is new. GeoPackages and databases ignore case, so this does too."""
    folded = {each.casefold() for each in taken}
    while name.casefold() in folded:
        name = f"grid_{name}"
    return name
