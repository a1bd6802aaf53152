"""Lines of a commented YAML file."""

import json
import re
from typing import NamedTuple

_PLAIN = re.compile(r"[^\W\d][\w./-]*( [\w./-]+)*|\.\.?/[\w./-]+")
_RESERVED = {"true", "false", "null", "yes", "no", "on", "off"}


class Setting(NamedTuple):
    key: str
    value: object
    comment: str = ""

    def line(self, indent: int) -> str:
        comment = f"  # {' '.join(self.comment.split())}" if self.comment else ""
        return f"{' ' * indent}{self.key}: {flow(self.value)}{comment}"


def flow(value: object) -> str:
    """YAML on one line. Text is quoted unless every version of YAML reads it as text."""
    match value:
        case dict():
            return (
                "{" + ", ".join(f"{flow(key)}: {flow(each)}" for key, each in value.items()) + "}"
            )
        case list():
            return f"[{', '.join(map(flow, value))}]"
        case str() if _PLAIN.fullmatch(value) and value.lower() not in _RESERVED:
            return value
    return json.dumps(value, ensure_ascii=False)
