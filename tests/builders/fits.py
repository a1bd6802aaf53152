"""One method's fit by itself, without kriging or correction."""

from censusgrid.config.methods import METHODS
from censusgrid.methods.stepwise.model import summarise
from censusgrid.methods.task import Evidence, Task, fit


def fit_and_predict(prepared, method, settings=None, bandwidths=(400,)):
    """The fit of the first step in 2020, and its density in the first window."""
    year, study = prepared.years[2020], prepared.study
    windows, size = year.partition.grid.windows, METHODS[method].steps(study.grid.resolutions)[0]
    summaries = summarise(year.partition, year.covariates, bandwidths, windows).collect()
    evidence = Evidence(year.partition, year.covariates, year.census.known_counts(), summaries, {})
    result = fit(method, Task({2020: evidence}, size, settings or study.settings_of(method)))
    return result, result.models[2020].predict(evidence, windows[0])["density"]
