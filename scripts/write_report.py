import gc
from pathlib import Path

from censusgrid.report.page import write_report
from censusgrid.workflow.job import Job, run
from censusgrid.workflow.report_results import results_of


def main(job: Job) -> None:
    # Embedding fonts makes so many objects that the collector would keep searching the libraries.
    gc.freeze()
    gc.set_threshold(50_000)
    write_report(results_of(job), Path(job.output.page), Path(job.output.figures))


run(main, globals())
