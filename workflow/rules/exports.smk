from pathlib import Path
from types import SimpleNamespace

from censusgrid.workflow import exports as exported

# Exports that an earlier run made would otherwise fall behind the grids.
exporting = study.exports.always or Path(exported.FOLDER).exists()


rule write_outlines:
    """Keep the study area beside the grids, for totals over other polygons."""
    input:
        grid=paths.GRID,
        polygons=[plan.units(paths.POLYGONS, year) for year in study.years],
    output:
        expand(paths.OUTLINE, year=study.years),
    log:
        "logs/write_outlines.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=effort.memory,
        runtime=30,
    params:
        code=code_digest("write_outlines"),
    script:
        "../../scripts/write_outlines.py"


rule write_exports:
    """Round the published grids to whole numbers, check them, and list the inhabited cells."""
    input:
        unpack(lambda at: inputs.write_grids(SimpleNamespace(method=study.methods[0], **at))),
        verified=plan.grids(study.methods[0], "{year}"),
    output:
        grids=exported.per_resolution(plan, exported.WHOLE),
        tables=exported.per_resolution(plan, exported.CELLS) if study.exports.tables else [],
    log:
        "logs/write_exports/{year}.log",
    conda:
        ENVIRONMENT
    threads: effort.threads(3)
    resources:
        mem_mb=effort.memory,
        runtime=effort.minutes(0.6),
    params:
        tags=lambda wildcards: {"method": study.methods[0], **plan.tags(wildcards.year)},
        seed=study.seed,
        code=code_digest("write_exports"),
    script:
        "../../scripts/write_exports.py"


rule export_csv:
    """Write a table of cells as CSV too."""
    input:
        exported.CELLS,
    output:
        exported.CELLS_CSV,
    log:
        "logs/export_csv/{year}-{resolution}m.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=effort.memory,
        runtime=effort.minutes(0.3),
    params:
        code=code_digest("export_csv"),
    script:
        "../../scripts/export_csv.py"


rule exports:
    input:
        lambda _: exported.exported_files(plan),
        paths.CONTENTS,
        rules.write_outlines.output,
