"""How Snakemake was started. This is the only module that reads its private state.

A Snakefile has no public way to learn any of these, and each is needed for a right result.
"""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from censusgrid import layout

_PARTIAL = {"-U", "--until", "-O", "--omit-from", "--allowed-rules", "--batch", "-t", "--touch"}


@dataclass(frozen=True)
class Invocation:
    configfiles: list[Path]
    """Paths start at a config's own folder, and Snakemake's YAML 1.1 reads the id NO as false."""
    settings: Mapping[str, Any]
    """Those of `--config`, or all that a `module` block passes."""
    folder: Path = Path()
    """A module's `prefix`, below which its receipts lie too."""
    is_module: bool = False
    """A module never maps the simulated city unasked, and leaves locking to its caller."""
    is_job: bool = False
    """A cluster's job reads the Snakefile too, and must not claim the folder from its own run."""
    is_dry: bool = False
    """A dry run may look at a folder that another run is using."""
    is_partial: bool = False
    """Whether the user has asked for only some of the jobs that are due."""
    unlocks: bool = False
    deploys: bool = False
    """Jobs run in the environment that started them, so `--sdm conda` has none to build."""

    @classmethod
    def of(cls, workflow: Any, config: Mapping[str, Any]) -> Self:
        given, is_module = workflow.config_settings, not workflow.modifier.is_main_snakefile()
        flags = {word.partition("=")[0] for word in sys.argv}
        return cls(
            [] if is_module else list(map(Path, given.configfiles)),
            config if is_module else given.config,
            Path(workflow.modifier.modify_path(layout.RESULTS, "output")).parent,
            is_module,
            not workflow.is_main_process,
            workflow.output_settings.dryrun,
            bool(flags & _PARTIAL),
            "--unlock" in flags,
            bool(workflow.deployment_settings.deployment_method),
        )
