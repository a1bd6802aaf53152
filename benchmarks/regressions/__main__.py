import argparse

from benchmarks.bench import Bench, publish, publish_timings, run_product
from benchmarks.regressions.article import beside_the_article
from benchmarks.regressions.counties import Counties
from benchmarks.regressions.speed import beside_mgwr, on_many_zones
from censusgrid.core.threads import serial_algebra


def main() -> None:
    parts = {"article": beside_the_article, "mgwr": beside_mgwr, "scaling": on_many_zones}
    parser = argparse.ArgumentParser(prog="benchmarks.regressions")
    parser.add_argument("--only", nargs="+", choices=parts)
    parser.add_argument("--cores", default="all", help="for the run; timings use one thread")
    bench, options = Bench.from_command_line(parser)
    folder = bench.work / "regressions" / "china"
    config = bench.config("china").with_name("config_counties.yaml")
    run_product(config, folder, "tables", "--cores", options.cores)
    with serial_algebra():
        for name in options.only or parts:
            table = parts[name](Counties(folder))
            if name == "article":
                publish("methods.md", name, table)
            else:
                publish_timings(name, table)


if __name__ == "__main__":
    main()
