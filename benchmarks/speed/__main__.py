import argparse
import re
import shutil
import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.bench import Bench, Timing, markdown, program, publish, run_product, timed
from benchmarks.speed.kriging import time_kriging
from benchmarks.speed.large_study import write_study
from benchmarks.yardsticks import FOREST_BANDWIDTH, Peers

YEARS = {"cologne": 2022, "flanders": 2021, "china": 2020, "indonesia": 2020}
LARGE_CELLS, LARGE_UNITS = 235e6, 13_000
JOB_LINE = re.compile(r"^ *\d+/\d+ +(\w+).* \(([\d.]+) s\)$", re.MULTILINE)


@dataclass(frozen=True)
class Race:
    task: str
    case: str
    ours: Timing
    peer: str
    peer_seconds: float

    def row(self) -> list[str]:
        ours, theirs = self.ours.seconds, self.peer_seconds
        memory = f"{self.ours.megabytes:.0f}" if self.ours.megabytes else ""
        figures = [f"{theirs:,.0f}", f"{theirs / ours:,.1f}"]
        return [self.task, self.case, f"{ours:.3g}", memory, self.peer, *figures]


@dataclass(frozen=True)
class Speed:
    bench: Bench

    def fresh(self, name: str) -> Path:
        folder = self.bench.work / "speed" / name
        shutil.rmtree(folder, ignore_errors=True)
        return folder

    def against_peers(self) -> None:
        races = [race for case in YEARS for race in self.races(case)]
        header = ["Task", "Case", "Seconds", "Peak MB", "Yardstick", "Its seconds", "Times as fast"]
        publish("speed.md", "ratios", markdown(header, [race.row() for race in races]))
        runs = {f"{race.task}, {race.case}": race.ours for race in races if race.ours.output}
        publish("speed.md", "rules", markdown(["Task", "Seconds per rule"], by_rule(runs)))

    def races(self, case: str) -> Iterator[Race]:
        folder, name = self.fresh(case), case.capitalize()
        peers = Peers(self.bench, case, self.bench.config(case), YEARS[case])

        def run(method: str, *flags: str) -> Timing:
            settings = f"years=[{peers.year}]", f"methods=[{method}]"
            return run_product(peers.config, folder, *flags, "--config", *settings)

        export = peers.export(FOREST_BANDWIDTH)
        theirs = min(export.seconds, export.cpu_seconds)
        yield Race("`covariates`", name, run("blend", "covariates"), "`export_cells.py`", theirs)
        if case != "china":
            # The forest's own figure, which leaves out its reading and writing.
            theirs = float(peers.forest().output.split()[-2])
            yield Race("`blend`", name, run("blend", "grids"), "`worldpop_rf.py`", theirs)
        if case != "flanders":
            return
        rfrk = run("rfrk", "grids", "--notemp")
        seconds, pykrige = time_kriging(folder, peers.year)
        kriging = Timing(seconds, seconds, 0, "")
        yield Race("kriging alone", name, kriging, "PyKrige, scaled", pykrige)
        if self.bench.rscript:
            # R uses one core, so its CPU time is its time on an idle machine.
            article = peers.article()
            gstat = float(re.findall(r"krige +([\d.]+) s", article.output)[-1])
            gstat *= article.cpu_seconds / article.seconds
            yield Race("kriging alone", name, kriging, "gstat", gstat)
            yield Race("`rfrk`", name, rfrk, "`stepwise_rfrk.R`", article.cpu_seconds)

    def whole_runs(self) -> None:
        bare = self.fresh("bare")
        bare.mkdir(parents=True)
        (bare / "Snakefile").write_text("rule nothing:\n    input: 'Snakefile'\n")
        rows = []
        for case in YEARS:
            config, folder = self.bench.config(case), self.fresh(case)
            parts = [
                run_product(config, folder, target) for target in ("covariates", "grids", "all")
            ]
            pairs = [
                (run_product(config, folder), timed(program("snakemake"), "-c2", folder=bare))
                for _ in range(3)
            ]
            idle, start_up = (
                statistics.median(run.seconds for run in runs) for runs in zip(*pairs, strict=True)
            )
            rows.append([*whole_run(case, parts), f"{idle:.1f} ({idle / start_up:.2f})"])
            print(*rows[-1], sep="  ", flush=True)
        publish("speed.md", "runs", markdown([*WHOLE_RUN, "Nothing to do (times start-up)"], rows))

    def scaling(self) -> None:
        generated = write_study(self.fresh("generated-inputs"), LARGE_CELLS, LARGE_UNITS)
        rows = []
        for name, config in {
            "indonesia": self.bench.config("indonesia"),
            "generated": generated,
        }.items():
            folder = self.fresh(name)
            parts = [
                run_product(config, folder, target, "--config", "methods=[blend]")
                for target in ("covariates", "grids")
            ]
            seconds = [part.seconds for part in parts]
            figures = [*seconds, sum(seconds), sum(part.cpu_seconds for part in parts)]
            figures.append(max(part.megabytes for part in parts))
            rows.append([name.capitalize(), *(f"{figure:,.0f}" for figure in figures)])
            print(*rows[-1], by_rule({name: parts[0], "grids": parts[1]}), sep="  ", flush=True)
        header = ["Study", "`covariates`", "`grids`", "Together", "CPU seconds", "Peak MB"]
        publish("speed.md", "scaling", markdown(header, rows))


WHOLE_RUN = ["Case", "`covariates`", "`grids`", "Whole run (times both)", "Peak MB"]


def whole_run(case: str, parts: list[Timing]) -> list[str]:
    covariates, grids, rest = (part.seconds for part in parts)
    whole = covariates + grids + rest
    return [
        case.capitalize(),
        f"{covariates:.0f}",
        f"{grids:.0f}",
        f"{whole:.0f} ({whole / (covariates + grids):.1f})",
        f"{max(part.megabytes for part in parts):.0f}",
    ]


def by_rule(runs: dict[str, Timing]) -> list[list[str]]:
    rows = []
    for name, run in runs.items():
        seconds: dict[str, float] = defaultdict(float)
        for rule, each in JOB_LINE.findall(run.output):
            seconds[rule] += float(each)
        rows.append([name, ", ".join(f"{rule} {s:.1f}" for rule, s in seconds.items() if s)])
    return rows


def main() -> None:
    parts = {"peers": Speed.against_peers, "runs": Speed.whole_runs, "scaling": Speed.scaling}
    parser = argparse.ArgumentParser(prog="benchmarks.speed")
    parser.add_argument("--only", choices=parts, action="append")
    bench, options = Bench.from_command_line(parser)
    for name in options.only or parts:
        parts[name](Speed(bench))


main()
