"""From YAML files to a validated study."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import ScalarNode

from censusgrid.config.study import Study, invalid_config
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
# Text from a web page or a Chinese keyboard has these, and YAML takes them for letters.
_FALSE_SPACE = re.compile(r"[ -]*(?:[a-z_]+:? *)?[\u00a0\u3000]|[ -]*[a-z_]+\uff1a")


def load_study(
    files: str | Path | Sequence[Path],
    overrides: Mapping[str, Any] | None = None,
    folder: Path | None = None,
) -> Study:
    """Read a config, and check its settings.

    Parameters
    ----------
    files : path or list of paths
        Of several, the later ones win.
    overrides : dict, optional
        Settings that win over those of the files.
    folder : Path, optional
        Where relative paths start. The default is the folder of the first file.

    Returns
    -------
    Study
        For `prepare`.

    Examples
    --------
    >>> import censusgrid as cg
    >>> cg.load_study("study.yaml", {"seed": 7}).seed
    7
    """
    paths = [Path(files)] if isinstance(files, str | Path) else list(files)
    layers, followed = [*map(read_settings, paths), dict(overrides or {})], set()
    # `study: path` puts the settings of that file first, and makes paths start at its folder.
    while (named := layers[0].pop("study", None)) is not None:
        paths[:1] = [(paths[0].parent if paths else Path()) / Path(str(named)).expanduser()]
        if not (paths[0].suffix or paths[0].is_file()):
            raise InputError(f"`study` is a config's path, not '{named}'. For a name, use `name`.")
        if paths[0].resolve() in followed:
            raise InputError(f"`study` leads from {paths[0]} back to the same file.")
        followed.add(paths[0].resolve())
        layers.insert(0, read_settings(paths[0]))
    settings = reduce(merged, layers)
    if "study" in settings:
        raise InputError("Only the first config may name a `study`. The others add to it.")
    file = paths[-1] if paths else None
    context = {"folder": folder or (paths[0].parent if paths else Path()), "file": file}
    try:
        return Study.model_validate(settings, context=context)
    except ValidationError as error:
        raise invalid_config(file, dict.fromkeys(map(_describe, error.errors()))) from None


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
