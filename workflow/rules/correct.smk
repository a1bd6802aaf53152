rule correct:
    """Rescale a density to the census, or to the counts of the step before."""
    input:
        unpack(inputs.correct),
    output:
        paths.COUNTS,
    log:
        "logs/correct/{method}-{fold}-{resolution}m-{year}-{tile}.log",
    wildcard_constraints:
        fold=EVERY,
    group:
        effort.group("correct")
    conda:
        ENVIRONMENT
    threads: effort.threads(16)
    resources:
        mem_mb=effort.memory,
        runtime=effort.minutes(0.05),
    params:
        code=code_digest("correct"),
    script:
        "../../scripts/correct.py"


use rule correct as correct_fold with:
    output:
        temp(paths.COUNTS),
    wildcard_constraints:
        fold=r"\d+",


rule write_grids:
    """Write the grids, and fail unless they keep every count and nest."""
    input:
        unpack(inputs.write_grids),
    output:
        grids=plan.grids("{method}", "{year}"),
        totals=paths.TOTALS,
    log:
        "logs/write_grids/{method}-{year}.log",
    conda:
        ENVIRONMENT
    threads: effort.threads(3)
    resources:
        mem_mb=effort.memory,
        runtime=effort.minutes(0.2),
    params:
        tags=lambda wildcards: plan.tags(wildcards.year),
        code=code_digest("write_grids"),
    script:
        "../../scripts/write_grids.py"
