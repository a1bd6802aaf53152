rule write_bundle:
    """Zip the results of the study as it now stands, with what a data repository needs."""
    input:
        rules.grids.input,
        rules.report.output,
        [table for table in rules.tables.input if table != paths.DOWNLOADS],
        model_outputs.rasters(),
        expand(paths.DIFFERENCES, name=study.compare, year=study.years),
        lambda _: exported.exported_files(plan) if study.exports.always else [],
    output:
        plan.bundle(),
    log:
        "logs/write_bundle.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=effort.memory,
        runtime=60,
    params:
        settings=lambda _: portable.settings(),
        simulated=plan.simulated,
        assets=lambda _: assets_digest("bundle"),
        code=code_digest("write_bundle"),
    script:
        "../../scripts/write_bundle.py"
