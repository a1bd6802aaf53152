"""YAML files as plain settings."""

import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import ScalarNode

from censusgrid.errors import InputError

# Text from a web page or a Chinese keyboard has these, and YAML takes them for letters.
_FALSE_SPACE = re.compile(r"[ -]*(?:[a-z_]+:? *)?[\u00a0\u3000]|[ -]*[a-z_]+\uff1a")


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
        text = path.read_text(encoding="utf-8-sig")
        _check_spaces(text, path)
        settings = reader.load(path)
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"Cannot read the config {path}: {error.strerror}.") from None
    except YAMLError as error:
        reason = str(error).partition("To suppress")[0].strip()
        reason += "\nUse spaces in place of tabs." * ("'\\t'" in reason)
        raise InputError(f"{path} is not valid YAML: {reason}") from None
    if not isinstance(settings, dict):
        raise InputError(f"{path} holds no settings. A config needs at least `census:`.")
    return settings


def _check_spaces(text: str, path: Path) -> None:
    for number, line in enumerate(text.splitlines(), 1):
        if found := _FALSE_SPACE.match(line):
            name = unicodedata.name(found[0][-1]).lower()
            raise InputError(f"{path}, line {number}: type a plain one in place of the {name}.")


def merged(base: Mapping[str, Any], update: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in update.items():
        both_sections = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if both_sections else value
    return result
