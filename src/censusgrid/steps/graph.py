"""What a step is: files that it makes, from things that it needs."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from censusgrid.layout import fill

if TYPE_CHECKING:
    from censusgrid.plan import Plan

Needs = dict[str, Any]
"""The arguments of a step's `run`. Lists and dicts in it may hold the three placeholders below."""


@dataclass(frozen=True)
class Output:
    """Stands for what a step has made: the value that it kept, or else the path of its file."""

    step: "Step"
    path: str


@dataclass(frozen=True)
class OwnFile:
    """Stands for the path of one of the user's files."""

    path: str


class Built:
    """Stands for what `build` gives for these arguments."""

    def __init__(self, build: Callable[..., Any], *arguments: Any) -> None:
        self.build, self.arguments = build, arguments


class Job(Protocol):
    """One step as it runs, in a notebook's process or in a process of its own."""

    @property
    def threads(self) -> int: ...

    @property
    def in_memory(self) -> bool:
        """Whether the study has no folder, so that what need not be a file should not be one."""

    def path(self, pattern: str, **values: object) -> Path:
        """Where the step writes this file."""

    def keep(self, pattern: str, value: Any, **values: object) -> Any:
        """Hand a value to later steps. Returns it as they will see it."""

    def adding_to(self, folder: str, listed: str) -> AbstractContextManager[Path]:
        """An empty folder whose files join `folder`, which may hold a user's own too.

        Their names, which no step knows beforehand, are kept as `listed`.
        """


@dataclass(frozen=True)
class Step:
    """One piece of work. Its fields, such as a year, fill the patterns of its files.

    `run` sees nothing of the study but its needs, so that they alone decide when it reruns.
    """

    makes: ClassVar[Sequence[str]] = ()
    temporary: ClassVar[Sequence[str]] = ()
    """Those of its files that go once they have been used."""
    seconds: ClassVar[float] = 0.2
    """Per window, on a laptop."""
    windows_per_thread: ClassVar[int | None] = None
    least_threads: ClassVar[int] = 1
    local: ClassVar[bool] = False
    """Whether it stays on a cluster's login node."""
    priority: ClassVar[int] = 0
    run: ClassVar[Callable[..., None]]
    """Takes the `Job`, and the needs by name."""

    @classmethod
    def rule(cls) -> str:
        return re.sub(r"(?<=.)(?=[A-Z])", "_", cls.__name__).lower()

    @classmethod
    def label(cls, values: Mapping[str, object]) -> str:
        """What its log and its receipt are called, given its fields."""
        parts = (
            f"{value}m" if name == "resolution" else str(value) for name, value in values.items()
        )
        return f"{cls.rule()}/{'-'.join(parts)}".rstrip("/")

    @classmethod
    def patterns(cls, plan: "Plan") -> list[str]:
        """Its files in this study. Without any, the study has no such step."""
        return list(cls.makes)

    @classmethod
    def choices(cls, plan: "Plan") -> dict[str, list[Any]]:
        """The values of a field that are this step's, where another makes the same files."""
        return {}

    def needs(self, plan: "Plan") -> Needs:
        return {}

    def modules(self, plan: "Plan") -> list[str]:
        """Code that it loads by name."""
        return []

    def is_current(self, plan: "Plan", folder: Path) -> bool:
        """False if something that no need shows, such as a file on a server, has changed."""
        return True

    def output(self, pattern: str, **values: object) -> Output:
        return Output(self, fill(pattern, **vars(self) | values))

    def outputs(self, plan: "Plan") -> list[Output]:
        return [self.output(pattern) for pattern in self.patterns(plan)]


def substituted(
    needs: Any, leaf: Callable[[Any], Any], build: Callable[[Built, list[Any]], Any]
) -> Any:
    """The same lists and dicts, with everything in them replaced."""
    if isinstance(needs, Built):
        return build(needs, substituted(list(needs.arguments), leaf, build))
    if isinstance(needs, dict):
        return {key: substituted(each, leaf, build) for key, each in needs.items()}
    if isinstance(needs, list):
        return [substituted(each, leaf, build) for each in needs]
    return leaf(needs)


def resolved(needs: Any, value_of: Callable[[Output], Any]) -> Any:
    """With values in place of the placeholders."""

    def leaf(need: Any) -> Any:
        if isinstance(need, Output):
            return value_of(need)
        return need.path if isinstance(need, OwnFile) else need

    return substituted(needs, leaf, lambda built, arguments: built.build(*arguments))


def files_in(needs: Any) -> list[Output | OwnFile]:
    leaves: list[Any] = []
    substituted(needs, leaves.append, lambda *_: None)
    return list(dict.fromkeys(each for each in leaves if isinstance(each, Output | OwnFile)))
