"""CPU time of the search and the fit, on one thread."""

import math
import time
import tracemalloc

import numpy as np
from mgwr.gwr import GWR
from mgwr.sel_bw import Sel_BW

from benchmarks.bench import markdown
from benchmarks.regressions.counties import Counties
from censusgrid.methods.regressions.fitting import Rows
from censusgrid.methods.regressions.local import best_bandwidth

YEAR = 2020
COPIES = (1, 4, 18)


def beside_mgwr(counties: Counties) -> str:
    rows = counties.rows(YEAR)
    ours, bandwidth = search_and_fit(rows)

    data = rows.centres / 1000, rows.density[:, None], rows.layers.astype(float)
    kernel = {"fixed": True, "kernel": "gaussian", "n_jobs": 1}
    start = time.process_time()
    sigma = Sel_BW(*data, **kernel).search(criterion="CV")
    GWR(*data, sigma, **kernel).fit(lite=True)
    theirs = time.process_time() - start

    def row(name: str, seconds: float, metres: float) -> list[str]:
        error = math.sqrt(rows.observations().left_out_error(metres, np.arange(len(rows))))
        figures = [f"{seconds:.2f}", f"{theirs / seconds:.0f}", f"{metres / 1000:.1f}"]
        return [name, *figures, f"{error:,.0f}"]

    header = ["", "CPU seconds", "Times as fast", "Bandwidth, km", "Leave-one-out RMSE"]
    # mgwr gives its kernel's standard deviation.
    mgwr = row("mgwr", theirs, 1000 * math.sqrt(2) * sigma)
    return markdown(header, [row("`gwr`", ours, bandwidth), mgwr])


def on_many_zones(counties: Counties) -> str:
    """Copies of the country, laid side by side."""
    rows, table = counties.rows(YEAR), []
    for copies in COPIES:
        many = rows.take(np.tile(np.arange(len(rows)), copies))
        places = np.column_stack(np.divmod(np.arange(copies), math.isqrt(copies)))
        many.centres[:] += np.repeat(places, len(rows), axis=0) * np.ptp(rows.centres, axis=0)
        tracemalloc.start()
        seconds, _ = search_and_fit(many)
        megabytes = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        table.append([f"{len(many):,}", f"{seconds:.1f}", f"{megabytes:.0f}"])
    return markdown(["Zones", "CPU seconds", "Peak MB of arrays"], table)


def search_and_fit(rows: Rows) -> tuple[float, float]:
    """Seconds, and the bandwidth."""
    start = time.process_time()
    observed = rows.observations()
    bandwidth = best_bandwidth(observed)
    observed.weighted(bandwidth)
    return time.process_time() - start, bandwidth
