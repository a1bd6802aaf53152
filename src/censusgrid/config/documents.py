"""YAML files as plain settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from censusgrid.errors import InputError


def read_settings(path: Path) -> dict[str, Any]:
    try:
        # YAML 1.2, in which the ids NO and 010 are not False and 8, and a repeated key is an error.
        settings = YAML(typ="safe", pure=True).load(path)
    except OSError as error:
        raise InputError(f"Cannot read the config {path}: {error.strerror}.") from None
    except YAMLError as error:
        reason = str(error).partition("To suppress")[0].strip()
        raise InputError(f"{path} is not valid YAML in UTF-8: {reason}") from None
    if not isinstance(settings, dict):
        raise InputError(f"{path} holds no settings. A config needs at least `census:`.")
    return settings


def merged(base: Mapping[str, Any], update: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in update.items():
        both_sections = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if both_sections else value
    return result
