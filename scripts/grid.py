import numpy as np
import pandas as pd

from censusgrid.census.boundaries import build_units, read_rows
from censusgrid.census.lattice import choose_crs, lay_grid
from censusgrid.config.census import GridSettings, Outline
from censusgrid.core.files import save
from censusgrid.workflow.job import Job, run


def main(job: Job) -> None:
    settings = GridSettings.model_validate_json(job.params.grid)
    outlines = [Outline.model_validate_json(each) for each in job.params.outlines]
    tables = [read_rows(outline) for outline in outlines]
    crs = choose_crs(settings, tables)
    shapes = []
    for index, (rows, outline) in enumerate(zip(tables, outlines, strict=True)):
        units = build_units(rows, outline, crs, job.threads)
        shapes.append(units.polygons.shapes)
        save(units.polygons, job.output.polygons[index])
        save(units.hierarchy, job.output.hierarchies[index])
        save(units.notes, job.output.notes[index])
        save(pd.DataFrame(rows.drop(columns=rows.geometry.name)), job.output.attributes[index])
    lay_grid(np.concatenate(shapes), crs, settings).save(job.output.grid)


run(main, globals())
