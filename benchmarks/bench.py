"""Where a benchmark finds its cases and keeps its files, and how it runs and times a command."""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from ruamel.yaml import YAML

REPOSITORY = Path(__file__).parents[1]


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    megabytes: float
    """The peak of the largest single process."""
    output: str

    def then(self, later: Self) -> Self:
        """Of two commands in a row."""
        return type(self)(
            self.seconds + later.seconds,
            self.cpu_seconds + later.cpu_seconds,
            max(self.megabytes, later.megabytes),
            self.output + later.output,
        )

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**json.loads(path.read_text()))


def timed(*command: object, folder: Path | None = None) -> Timing:
    # Installers write bytecode, so users never pay for compiling.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    start = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)),
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    output = process.stdout.read() if process.stdout else ""
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{output}")
    return Timing(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output)


def program(name: str) -> Path:
    return Path(sys.executable).with_name(name)


@dataclass(frozen=True)
class Bench:
    shared: Path
    work: Path
    rscript: Path | None

    @classmethod
    def from_command_line(cls, parser: argparse.ArgumentParser) -> tuple[Self, argparse.Namespace]:
        parser.add_argument("--shared", type=Path, default=REPOSITORY.parent / "shared")
        parser.add_argument("--work", type=Path, default=REPOSITORY / "work" / "benchmarks")
        parser.add_argument("--rscript", type=Path, help="with randomForest, gstat and data.table")
        options = parser.parse_args()
        if not (options.shared / "cases").is_dir():
            parser.error(f"{options.shared} holds no cases; set --shared")
        return cls(options.shared.resolve(), options.work.resolve(), options.rscript), options

    def config(self, case: str) -> Path:
        return self.shared / "cases" / case / "config.yaml"

    def variant(self, case: str, folder: Path, **changes: Any) -> Path:
        """The case's grid and layers with other keys, written to `folder` as the peers read it."""
        original = YAML(typ="safe").load(self.config(case))
        for layer in [original["mask"], *original["covariates"].values()]:
            layer["path"] = str(self.config(case).parent / layer["path"])
        study = {key: original[key] for key in ("years", "grid", "mask", "covariates")} | changes
        folder.mkdir(parents=True, exist_ok=True)
        YAML(typ="safe").dump(study, folder / "config.yaml")
        return folder / "config.yaml"


def run_product(config: Path, folder: Path, *flags: str) -> Timing:
    return timed(program("censusgrid"), "run", "-c", config, "-d", folder, *flags)


def markdown(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(
        "| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows]
    )


def publish(page: str, name: str, table: str) -> None:
    """Print a table, and put it between its markers on a page of the docs."""
    print(f"\n{table}\n")
    path = REPOSITORY / "docs" / page
    path.write_text(_between(name).sub(lambda _: f"{table}\n", path.read_text("utf-8")), "utf-8")


def publish_timings(name: str, table: str, repeats: int = 1) -> None:
    """On the one page of timings, with the machine on which they were taken."""
    model = re.findall(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text("utf-8"))
    machine = f"{len(os.sched_getaffinity(0))} cores of {next(iter(model), platform.machine())}"
    runs = f"the median of {repeats} runs" if repeats > 1 else "one run"
    publish("speed.md", name, f"{table}\n\nEach figure is from {runs} on {machine}.")


def published(page: str, name: str) -> list[list[str]]:
    """The rows of a table in the docs, without its header."""
    [table] = _between(name).findall((REPOSITORY / "docs" / page).read_text("utf-8"))
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]


def _between(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<=<!-- {name} -->\n).*?(?=<!-- /{name} -->)", re.DOTALL)
