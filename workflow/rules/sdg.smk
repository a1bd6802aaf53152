from censusgrid.workflow.sdg import sdg_inputs


rule sdg:
    """Work out SDG indicator 11.3.1 from the published counts and the built-up land."""
    input:
        unpack(lambda _: sdg_inputs(plan, study.sdg)),
    output:
        units=paths.SDG_UNITS,
        cells=paths.SDG_CELLS,
        classes=paths.SDG_CLASSES,
        cell_raster=paths.SDG_CELL_RASTER,
        level_rasters=[
            fill(paths.SDG_LEVEL_RASTER, level=level.name) for level in study.census.levels
        ],
        notes=paths.SDG_NOTES,
    log:
        "logs/sdg.log",
    conda:
        ENVIRONMENT
    threads: effort.threads(16)
    resources:
        mem_mb=effort.memory,
        runtime=effort.minutes(2),
    params:
        sdg=lambda _: settings(study.sdg),
        period=study.sdg.period(study.years),
        built_period=study.sdg.built_period(study.covariates, study.years),
        kinds=tuple(map(study.timeline.kind, study.sdg.period(study.years))),
        variable=lambda _: study.variable.tags(),
        tags=lambda _: plan.tags() | {"method": study.methods[0], "unit": "1"},
        code=code_digest("sdg"),
    script:
        "../../scripts/sdg.py"
