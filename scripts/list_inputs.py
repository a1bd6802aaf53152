from pathlib import Path

from censusgrid.config.catalogue import load_catalogue
from censusgrid.publish.csv_files import write_csv
from censusgrid.publish.provenance import inputs_table
from censusgrid.workflow.job import Job, run


def main(job: Job) -> None:
    downloads = {Path(folder).name: folder for folder in job.input.downloads}
    catalogue = load_catalogue(job.params.catalogue)
    write_csv(inputs_table(job.params.uses, downloads, catalogue), job.output[0])


run(main, globals())
