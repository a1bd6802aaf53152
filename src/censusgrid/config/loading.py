"""From YAML files to a validated study."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from censusgrid.config.documents import merged, read_settings
from censusgrid.config.study import Study
from censusgrid.config.timeline import YearsReader, read_years
from censusgrid.errors import InputError

_UNION_TAGS = {"(one)", "(by year)", "[key]"}
_SECTIONS_WITH_KINDS = {"covariates", "reference"}
_NO_KEYS = "this takes keys with values, written as `{{key: value}}` or indented below it"
_PLAIN_MESSAGES = {
    "extra_forbidden": "unknown key",
    "missing": "this key is required",
    "union_tag_not_found": "`kind` is required",
    "union_tag_invalid": "no kind '{tag}'; there are {expected_tags}",
    "model_type": _NO_KEYS,
    "model_attributes_type": _NO_KEYS,
    "string_pattern_mismatch": "a name may hold only letters, digits, `_` and `-`",
}


def load_study(
    files: str | Path | Sequence[Path],
    overrides: Mapping[str, Any] | None = None,
    folder: Path | None = None,
    years_reader: YearsReader = read_years,
) -> Study:
    """Later files and `overrides` win. Paths start at `folder`, or at the first file's folder."""
    paths = [Path(files)] if isinstance(files, str | Path) else list(files)
    layers = [*map(read_settings, paths), overrides or {}]
    if (named := layers[0].get("study")) is not None:
        paths = [Path(paths[0].parent if paths else "", str(named)).expanduser(), *paths[1:]]
        layers = [read_settings(paths[0]), *layers]
    settings: dict[str, Any] = {}
    for layer in layers:
        settings = merged(settings, layer)
    if named is not None:
        del settings["study"]
    context = {"folder": folder or (paths[0].parent if paths else Path()), "years": years_reader}
    try:
        return Study.model_validate(settings, context=context)
    except ValidationError as error:
        problems = dict.fromkeys(f"  {_describe(problem)}" for problem in error.errors())
        subject = paths[-1] if paths else "This"
        raise InputError("\n".join([f"{subject} is not a valid config:", *problems])) from None


def _describe(problem: ErrorDetails) -> str:
    parts = [str(part) for part in problem["loc"] if part not in _UNION_TAGS]
    if parts and parts[0] in _SECTIONS_WITH_KINDS:
        # After an entry's name, pydantic puts its kind, which is no key of the config.
        del parts[2:3]
    key = ".".join(parts)
    message = problem["msg"].removeprefix("Value error, ")
    if plain := _PLAIN_MESSAGES.get(problem["type"]):
        message = plain.format(**problem.get("ctx", {}))
    return f"{key}: {message}" if key else message
