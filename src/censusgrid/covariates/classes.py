"""Which values make up each layer of a covariate that has classes."""

import pandas as pd

from censusgrid.config.covariates import Classified
from censusgrid.errors import InputError, listing
from censusgrid.io.labels import matches, suggestion

MAX_CLASSES = 64


def check_class_count(values: list[str], spec: Classified) -> None:
    if len(values) > MAX_CLASSES:
        raise InputError(
            f"{listing(spec.path)} has more than {MAX_CLASSES} distinct values "
            f"({listing(values, 5)}). Group those that matter under `classes`."
        )


def feature_classes(
    spec: Classified, codes: dict[str, int]
) -> tuple[dict[str, list[int]], list[str]]:
    """The codes in each layer, and notes on listed values that no feature has."""
    source = listing(spec.path)
    if spec.field is None:
        if spec.classes:
            raise InputError(f"Set `field` to the column of {source} that holds the classes.")
        return {"": [0]}, []
    values = sorted(text for text in codes if text)
    if not values:
        raise InputError(f"{source}: the column '{spec.field}' is empty.")
    if spec.classes is None:
        check_class_count(values, spec)
        return {text: [codes[text]] for text in values}, []
    found = pd.Series(values)
    layers = {
        name: [codes[text] for text in found[matches(found, wanted)]]
        for name, wanted in spec.classes.items()
    }
    if not any(layers.values()):
        raise InputError(
            f"{source}: '{spec.field}' holds none of the values under `classes`. "
            f"It holds {listing(values)}."
        )
    return layers, [
        f"no feature has the value '{value}'{suggestion(value, values)}"
        for wanted in spec.classes.values()
        for value in wanted
        if not matches(found, [value]).any()
    ]
