"""Every rule's script: read what the step needs, run it, and write its files and its receipt."""

from pathlib import Path
from typing import Any

from censusgrid.workflow.job import run

snakemake: Any = globals()["snakemake"]
run(snakemake.params.work, snakemake.threads, Path(snakemake.log[0]))
