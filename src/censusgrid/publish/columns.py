"""Names for a grid's values in a table or an array."""

from collections.abc import Iterable


def band_names(descriptions: Iterable[str]) -> list[str]:
    """The variable, then the groups."""
    return [each.removesuffix(" per cell") for each in descriptions]


def unused(name: str, taken: Iterable[str]) -> str:
    """Prefixed until it is new. GeoPackages and databases ignore case, so this does too."""
    folded = {each.casefold() for each in taken}
    while name.casefold() in folded:
        name = f"grid_{name}"
    return name
