from censusgrid.config.methods import parse_settings
from censusgrid.config.training_grid import TrainingGrid
from censusgrid.core.files import load, save
from censusgrid.fit.registry import METHODS
from censusgrid.fit.running import fit
from censusgrid.fit.task import Task
from censusgrid.workflow.evidence import evidence_of
from censusgrid.workflow.job import Job, run


def main(job: Job) -> None:
    method, previous = job.wildcards.method, job.input.get("previous")
    training_grid = job.params.training_grid
    task = Task(
        {year: evidence_of(job, year) for year in job.params.years},
        int(job.wildcards.resolution),
        parse_settings(METHODS[method].settings, job.params.settings),
        job.params.seed,
        job.threads,
        load(previous) if previous else None,
        TrainingGrid.model_validate_json(training_grid) if training_grid else None,
    )
    result = fit(method, task)
    save(result.models, job.output.models)
    save(result.findings, job.output.findings)


run(main, globals())
