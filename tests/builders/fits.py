"""One method's fit by itself, without kriging or correction."""

from censusgrid.fit.registry import METHODS
from censusgrid.fit.running import fit
from censusgrid.fit.stepwise.summaries import summarise
from censusgrid.fit.task import Evidence, Task


def fit_and_predict(prepared, method, settings=None, bandwidths=(400,)):
    """The fit of the first step in 2020, and its density in the first window."""
    year, study = prepared.years[2020], prepared.study
    windows, size = year.land.grid.windows, METHODS[method].steps(study.grid.resolutions)[0]
    summaries = summarise(year.land, year.covariates, bandwidths, windows).collect()
    evidence = Evidence(year.land, year.covariates, year.census.knowledge(), summaries, {})
    result = fit(method, Task({2020: evidence}, size, settings or study.settings_of(method)))
    return result, result.models[2020].predict(evidence, windows[0])["density"]
