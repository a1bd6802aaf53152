import argparse
import json
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench, Timing, markdown, publish_timings, run_product
from benchmarks.speed.large_study import write_study
from benchmarks.yardsticks import ARTICLE_BANDWIDTH, FOREST_BANDWIDTH, Peers

YEARS = {"cologne": 2022, "flanders": 2021, "china": 2020, "indonesia": 2020}
LARGE_CELLS, LARGE_UNITS = 235e6, 13_000
# Those of stepwise_rfrk.R, which fits to every row.
R_SETTINGS = {
    "trees": 500,
    "split_size": [4, 2, 2],
    "keep": [8, 7, 5],
    "bandwidth": ARTICLE_BANDWIDTH,
    "sample": 1_000_000,
}


@dataclass(frozen=True)
class Speed:
    """Each public method measures one table. No run reuses anything that another has made."""

    bench: Bench
    repeats: int
    cases: list[str]
    """In place of a table's own, if there are any."""

    def forest(self) -> str:
        rows = []
        for case in self.cases or ["cologne", "flanders", "indonesia"]:
            ours, theirs = self._in_turns(
                partial(self._grids, case, "blend"),
                partial(self._peer, case, FOREST_BANDWIDTH, Peers.forest),
            )
            # The script's last line is its own time, without reading and writing.
            learning = float(theirs.output.split()[-2])
            figures = ours.seconds, theirs.seconds, learning, theirs.seconds / ours.seconds
            memory = (f"{each.megabytes:,.0f}" for each in (ours, theirs))
            rows.append([case.capitalize(), *(f"{each:,.1f}" for each in figures), *memory])
        header = ["Case", "censusgrid, s", "Scripts, s", "Of that, the forest alone"]
        return markdown([*header, "Times as fast", "censusgrid, MB", "Scripts, MB"], rows)

    def rfrk(self) -> str:
        rows = []
        for case in self.cases or ["flanders"]:
            runs = self._in_turns(
                partial(self._peer, case, ARTICLE_BANDWIDTH, Peers.article),
                partial(self._grids, case, "rfrk", stepwise=R_SETTINGS),
                partial(self._grids, case, "rfrk"),
            )
            titles = "R", "`rfrk` with R's settings", "`rfrk` with its defaults"
            for title, run in zip(titles, runs, strict=True):
                figures = run.seconds, runs[0].seconds / run.seconds
                figures += run.cpu_seconds, runs[0].cpu_seconds / run.cpu_seconds
                rows.append([case.capitalize(), title, *(f"{each:,.1f}" for each in figures)])
        header = ["Case", "Program", "Seconds", "Times as fast", "CPU seconds", "R's CPU ÷ this"]
        return markdown(header, rows)

    def runs(self) -> str:
        rows = []
        for case in self.cases or YEARS:
            config = self.bench.config(case)
            whole, idle = self._in_turns(
                partial(self._from_nothing, config),
                partial(run_product, config, self.bench.work / "speed" / "study"),
            )
            rows.append([case.capitalize(), *_cost(whole), f"{idle.seconds:.1f}"])
        return markdown(["Case", *_COST, "Seconds when nothing has changed"], rows)

    def large(self) -> str:
        config = write_study(self._empty("inputs"), LARGE_CELLS, LARGE_UNITS)
        [run] = self._in_turns(partial(self._from_nothing, config, "grids", methods=["blend"]))
        size = f"{LARGE_CELLS / 1e6:.0f}", f"{LARGE_UNITS:,}"
        return markdown(["Million cells", "Units", *_COST], [[*size, *_cost(run)]])

    def warm_up(self) -> None:
        """numba and Python compile on first use, which a user pays for only once."""
        for case in self.cases or ["cologne", "flanders"]:
            config, methods = self.bench.config(case), ["blend", "rfrk"]
            self._from_nothing(config, "grids", years=[YEARS[case]], methods=methods)

    def _in_turns(self, *contenders: Callable[[], Timing]) -> list[Timing]:
        """The median run of each. Taking turns spreads a busy spell over all of them."""
        rounds = [[run() for run in contenders] for _ in range(self.repeats)]
        return [
            sorted(runs, key=lambda run: run.seconds)[self.repeats // 2]
            for runs in zip(*rounds, strict=True)
        ]

    def _grids(self, case: str, method: str, **settings: object) -> Timing:
        settings |= {"years": [YEARS[case]], "methods": [method]}
        return self._from_nothing(self.bench.config(case), "grids", **settings)

    def _from_nothing(self, config: Path, target: str = "all", **settings: object) -> Timing:
        changes = [f"{key}={json.dumps(value)}" for key, value in settings.items()]
        flags = ["--config", *changes] if changes else []
        return run_product(config, self._empty("study"), target, *flags)

    def _peer(self, case: str, bandwidth: int, program: Callable[[Peers], Timing]) -> Timing:
        bench = replace(self.bench, work=self._empty("peer"))
        peers = Peers(bench, case, bench.config(case), YEARS[case])
        return peers.export(bandwidth).then(program(peers))

    def _empty(self, name: str) -> Path:
        folder = self.bench.work / "speed" / name
        shutil.rmtree(folder, ignore_errors=True)
        return folder


_COST = ["Seconds", "CPU seconds", "Peak MB"]


def _cost(run: Timing) -> list[str]:
    return [f"{each:,.0f}" for each in (run.seconds, run.cpu_seconds, run.megabytes)]


def main() -> None:
    tables = {each.__name__: each for each in (Speed.forest, Speed.rfrk, Speed.runs, Speed.large)}
    parser = argparse.ArgumentParser(prog="benchmarks.speed")
    parser.add_argument("--only", nargs="+", choices=tables, help="the others stay as they are")
    parser.add_argument("--repeats", type=int, choices=(1, 3, 5), default=1)
    parser.add_argument(
        "--cases", nargs="+", choices=YEARS, default=[], help="a trial, which is only printed"
    )
    bench, options = Bench.from_command_line(parser)
    names = options.only or list(tables)
    if "rfrk" in names and not bench.rscript:
        parser.error("rfrk needs --rscript; or choose other tables with --only")
    speed = Speed(bench, options.repeats, options.cases)
    speed.warm_up()
    for name in names:
        print(f"Measuring {name}", file=sys.stderr)
        table = tables[name](speed)
        if options.cases:
            print(table)
        else:
            publish_timings(name, table, options.repeats)


if __name__ == "__main__":
    main()
