"""The `censusgrid` command."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from censusgrid.errors import InputError
from censusgrid.layout import TARGETS

_INTERRUPTED_STATUS = 130
_FILE_OPTIONS = "layer", "crs", "encoding"


def main(argv: Sequence[str] | None = None) -> None:
    arguments, rest = _parser().parse_known_args(argv)
    arguments.rest = rest
    try:
        # Only `run` passes flags on, to Snakemake.
        if rest and arguments.name != "run":
            raise InputError(f"censusgrid {arguments.name} does not take {' '.join(rest)}.")
        arguments.command(arguments)
    except InputError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        print("\nInterrupted. The same command carries on from here.", file=sys.stderr)
        sys.exit(_INTERRUPTED_STATUS)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="censusgrid", description="Turn census counts into nested grids.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=metadata.version("censusgrid"))
    commands = parser.add_subparsers(dest="name", required=True, metavar="COMMAND")

    run = commands.add_parser(
        "run",
        help="run a study",
        usage="censusgrid run [-c CONFIG] [-d FOLDER] [TARGET ...] [SNAKEMAKE FLAG ...]",
        epilog=f"Targets: {', '.join(TARGETS)}. Other flags go to Snakemake: "
        "-n previews the jobs, --cores 2 limits the cores, --profile slurm uses a cluster.",
        allow_abbrev=False,
    )
    run.add_argument("-c", "--configfile", type=Path, help="default: a simulated city")
    run.add_argument("-d", "--directory", type=Path, default=Path(), help="where results go")
    run.add_argument(
        "--refresh", action="store_true", help="download again all that has no checksum"
    )
    run.set_defaults(command=_run)

    init = commands.add_parser(
        "init", help="propose a config for boundaries and their counts", allow_abbrev=False
    )
    init.add_argument("boundaries", type=Path, metavar="BOUNDARIES", help="polygons of the units")
    init.add_argument("counts", type=Path, metavar="COUNTS", help="a table, or BOUNDARIES again")
    init.add_argument("-o", "--output", type=Path, default=Path("config.yaml"), help="a new file")
    for option in _FILE_OPTIONS:
        init.add_argument(f"--{option}", help="of BOUNDARIES, where the file leaves it open")
    table = init.add_argument_group("answers", "init asks for these where COUNTS leaves a choice")
    several: dict[str, Any] = {"action": "append", "default": []}
    table.add_argument("--id", metavar="COLUMN", help="ids; twice for a split code", **several)
    table.add_argument("--unit-id", metavar="COLUMN", help="the same ids in BOUNDARIES")
    table.add_argument("--count", metavar="COLUMN", help="counts; once per year", **several)
    table.add_argument("--year", type=int, help="a year to map; may be repeated", **several)
    table.add_argument("--where", metavar="COLUMN=VALUE", help="rows to add up", **several)
    table.add_argument("--sheet", help="of a workbook")
    table.add_argument("--counts-encoding", default="utf-8", metavar="NAME", help="default: utf-8")
    table.add_argument("--skip-extra-rows", action="store_true", help="those without a polygon")
    init.set_defaults(command=_init)

    check = commands.add_parser(
        "check", help="find a study's mistakes and list its downloads", allow_abbrev=False
    )
    check.add_argument("-c", "--configfile", type=Path, required=True)
    check.add_argument(
        "--online", action="store_true", help="ask the servers, and download the census files"
    )
    check.add_argument(
        "--catalogue", action="store_true", help="include products that the study does not use"
    )
    check.set_defaults(command=_check)

    zonal = commands.add_parser("zonal", help="sum a grid over any polygons", allow_abbrev=False)
    zonal.add_argument("grid", type=Path, metavar="GRID", help="a .tif of a run or a bundle")
    zonal.add_argument("polygons", type=Path, metavar="POLYGONS", help="any vector file")
    zonal.add_argument("-o", "--output", type=Path, help="a .csv or .gpkg; default: print CSV")
    zonal.add_argument("--outline", type=Path, help="the study's, for a GRID that was copied away")
    for option in _FILE_OPTIONS:
        zonal.add_argument(f"--{option}", help="of POLYGONS, where the file leaves it open")
    zonal.set_defaults(command=_zonal)
    return parser


def _run(arguments: argparse.Namespace) -> None:
    from censusgrid.commands.run import launch

    rest = arguments.rest
    if arguments.configfile is None and not any(flag.startswith("--configfile") for flag in rest):
        if rest and rest[0].endswith((".yaml", ".yml")):
            raise InputError(f"Name the config with -c, as in: censusgrid run -c {rest[0]}")
        print("No config was given with -c, so this maps the simulated city.", file=sys.stderr)
    if arguments.refresh:
        os.environ["CENSUSGRID_REFRESH"] = "1"
    launch(arguments.configfile, arguments.directory, rest)


def _init(arguments: argparse.Namespace) -> None:
    from censusgrid.commands.init.columns import Answers
    from censusgrid.commands.init.proposal import write_config

    options = {name: getattr(arguments, name) for name in _FILE_OPTIONS}
    where: dict[str, list[str]] = {}
    for name, equals, value in (each.partition("=") for each in arguments.where):
        if not equals:
            raise InputError(f"Give --where a column and its value, as in --where {name}=total.")
        where.setdefault(name, []).append(value)
    answers = Answers(
        id=arguments.id,
        unit_id=arguments.unit_id,
        count=arguments.count,
        year=arguments.year,
        where=where,
        sheet=arguments.sheet,
        encoding=arguments.counts_encoding,
        skips_extra_rows=arguments.skip_extra_rows,
    )
    print(write_config(arguments.boundaries, arguments.counts, arguments.output, options, answers))


def _check(arguments: argparse.Namespace) -> None:
    from censusgrid.commands.check import check
    from censusgrid.config.loading import load_study

    problems = check(load_study(arguments.configfile), arguments.online, arguments.catalogue)
    if problems:
        raise InputError(f"Found {problems} problem{'s' * (problems > 1)}.")
    print("Found no problem.")


def _zonal(arguments: argparse.Namespace) -> None:
    from censusgrid.zonal.totals import zonal

    options = {name: getattr(arguments, name) for name in _FILE_OPTIONS}
    zonal(arguments.grid, arguments.polygons, arguments.output, arguments.outline, **options)
