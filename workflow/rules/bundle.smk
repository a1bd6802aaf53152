rule write_bundle:
    """Zip the results of the study as it now stands, with what a data repository needs."""
    input:
        rules.grids.input,
        [table for table in rules.tables.input if table != paths.DOWNLOADS],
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
        code=code_digest("write_bundle"),
    script:
        "../../scripts/write_bundle.py"
