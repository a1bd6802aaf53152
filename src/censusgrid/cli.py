"""The `censusgrid` command."""

import argparse
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from censusgrid.errors import InputError


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="censusgrid", description="Turn census counts into nested grids.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=metadata.version("censusgrid"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    run = commands.add_parser(
        "run",
        help="run a study",
        usage="censusgrid run [-c CONFIG] [-d FOLDER] [TARGET ...] [SNAKEMAKE FLAG ...]",
        epilog="Targets: covariates, grids, tables, all. Other flags go to Snakemake: "
        "-n previews the jobs, --cores 2 limits the cores, --profile slurm uses a cluster.",
        allow_abbrev=False,
    )
    run.add_argument("-c", "--configfile", type=Path, help="default: a simulated city")
    run.add_argument("-d", "--directory", type=Path, default=Path(), help="where results go")
    run.set_defaults(command=_run)

    arguments, rest = parser.parse_known_args(argv)
    try:
        arguments.command(arguments, rest)
    except InputError as error:
        sys.exit(str(error))


def _run(arguments: argparse.Namespace, rest: list[str]) -> None:
    from censusgrid.launch import launch

    launch(arguments.configfile, arguments.directory, rest)
