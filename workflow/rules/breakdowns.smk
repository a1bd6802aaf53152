rule write_groups:
    """List each group's counts beside those of the published grids."""
    input:
        censuses=expand(paths.CENSUS, year=study.years),
        totals=expand(paths.TOTALS, method=study.methods[0], year=study.years),
    output:
        fill(paths.TABLE, table="groups"),
    log:
        "logs/write_groups.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=effort.memory,
        runtime=30,
    params:
        method=study.methods[0],
        kinds=lambda _: study.timeline.kinds(),
        variable=lambda _: study.variable.tags(),
        code=code_digest("write_groups"),
    script:
        "../../scripts/write_groups.py"
