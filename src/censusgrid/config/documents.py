"""YAML files as plain settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import ScalarNode

from censusgrid.errors import InputError


class _Spelled:
    """A number that a key holding text reads as it was written, since 1.10 and 010 are codes."""

    spelling: str

    def __str__(self) -> str:
        return self.spelling


class _SpelledInt(_Spelled, int): ...


class _SpelledFloat(_Spelled, float): ...


class _Constructor(SafeConstructor):
    def construct_number(self, node: ScalarNode) -> float:
        whole = str(node.tag).endswith("int")
        number: float = (self.construct_yaml_int if whole else self.construct_yaml_float)(node)
        if str(number) == node.value:
            return number
        spelled = _SpelledInt(number) if whole else _SpelledFloat(number)
        spelled.spelling = node.value
        return spelled


_Constructor.add_constructor("tag:yaml.org,2002:int", _Constructor.construct_number)
_Constructor.add_constructor("tag:yaml.org,2002:float", _Constructor.construct_number)
_Constructor.add_constructor("tag:yaml.org,2002:timestamp", _Constructor.construct_yaml_str)


def read_settings(path: Path) -> dict[str, Any]:
    # YAML 1.2, in which the id NO is not False, and a repeated key is an error.
    reader = YAML(typ="safe", pure=True)
    reader.Constructor = _Constructor
    try:
        settings = reader.load(path)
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
