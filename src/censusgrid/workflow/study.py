"""From Snakemake's config to the study that it maps."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from censusgrid import layout
from censusgrid.config.census import Counts
from censusgrid.config.loading import load_study
from censusgrid.config.study import Study
from censusgrid.core.files import replacing
from censusgrid.core.formats import check_exist
from censusgrid.errors import InputError, listing
from censusgrid.io.contents import Contents
from censusgrid.plan.timeline import Resolved, read_years, resolve
from censusgrid.steps.graph import Built, OwnFile
from censusgrid.steps.preparing import Counts as CountsStep
from censusgrid.workflow.invocation import Invocation
from censusgrid.workflow.receipts import Receipts, Work
from censusgrid.workflow.recipes import recipe


def study_of(invocation: Invocation) -> Resolved:
    """Without a config, the simulated city. Its settings never reach a user's study."""
    files, settings, folder = invocation.configfiles, invocation.settings, invocation.folder
    if not files and not invocation.is_module and not {"study", "census"} & set(settings):
        demo = _simulated([layout.shipped("config") / "demo.yaml"], settings, folder)
        _check_no_other_study(demo, folder)
        return demo.model_copy(update={"simulated": True})
    if not (files or settings):
        raise InputError("The censusgrid module needs a study: give its `module` block a `config`.")
    study = load_study(files, settings)
    if study.simulated:
        return _simulated(files, settings, folder)
    # A module's files may be the outputs of its caller's rules.
    _check_files(study.own_files(), folder, may_be_absent=invocation.is_module)
    return resolve(study, partial(_remembered_years, folder))


def _simulated(files: Sequence[Path], settings: Mapping[str, Any], folder: Path) -> Resolved:
    """Snakemake deletes what a rule is about to write, so no file may be the user's own."""
    city = (folder / layout.DEMO).absolute()
    study = load_study(files, settings, city)
    if foreign := [path for path in study.own_files() if Path(path).parent != city]:
        raise InputError(
            f"A simulated study reads only the simulated city's files, not {listing(foreign)}. "
            "For files of your own, give a config without `simulated: true`."
        )
    return resolve(study)


def _check_no_other_study(demo: Study, folder: Path) -> None:
    """After a forgotten config, the simulated city would replace the results of a real study."""
    if not (folder / layout.CONTENTS).exists():
        return
    if (name := Contents.load(folder / layout.CONTENTS).name) not in (layout.DEMO, demo.name):
        raise InputError(
            f"{folder.absolute()} holds the results of '{name}'. Name its config with "
            "--configfile, or give the simulated city another --directory."
        )


def _check_files(inputs: list[str], folder: Path, may_be_absent: bool) -> None:
    """Now, and not after the long steps before a file's first use."""
    check_exist([] if may_be_absent else inputs)
    results = (folder / layout.RESULTS).resolve()
    if among := [path for path in inputs if Path(path).resolve().is_relative_to(results)]:
        raise InputError(
            f"{listing(among, 3)} lies among the results, which a run replaces. "
            "Copy it elsewhere, or run in another folder."
        )


def _remembered_years(folder: Path, table: Counts) -> set[int]:
    """Reading a long table for its years would slow every start."""
    step, needs = CountsStep(0), {"table": Built(read_years, table, *map(OwnFile, table.files()))}
    key = Receipts(folder).made_from(Work(step, needs, recipe(step, needs, []), [], folder))
    memory = folder / layout.RECEIPTS / "years" / f"{key}.json"
    if not memory.exists():
        years = sorted(read_years(table))
        with replacing(memory) as draft:
            draft.write_text(json.dumps(years), encoding="utf-8")
    return set(json.loads(memory.read_bytes()))
