from censusgrid.covariates.kinds import module_of


rule covariate:
    """Bring one raw layer onto the finest grid, or derive one from others."""
    input:
        lambda wildcards: plan.raw(plan.covariate(wildcards)),
        grid=paths.GRID,
        cuts=lambda _: plan.cuts(),
        covariates=plan.covariate_inputs,
    output:
        raster=paths.COVARIATE,
        notes=paths.COVARIATE_NOTES,
    log:
        "logs/covariate/{name}-{vintage}.log",
    conda:
        ENVIRONMENT
    threads: effort.threads(16)
    resources:
        mem_mb=effort.memory,
        runtime=effort.minutes(2),
    params:
        covariate=lambda wildcards: settings(plan.covariate(wildcards)),
        stamps=lambda wildcards: plan.stamps(plan.covariate(wildcards)),
        code=lambda wildcards: code_digest("covariate", module_of(plan.covariate(wildcards))),
    script:
        "../../scripts/covariate.py"


rule covariate_from_counts:
    """Derive a layer from the counts that one fold may know."""
    input:
        unpack(inputs.covariate_from_counts),
    output:
        raster=paths.FROM_COUNTS,
        notes=paths.FROM_COUNTS_NOTES,
    log:
        "logs/covariate_from_counts/{name}-{fold}-{year}.log",
    conda:
        ENVIRONMENT
    threads: effort.threads(16)
    resources:
        mem_mb=effort.memory,
        runtime=effort.minutes(0.2),
    params:
        covariate=lambda wildcards: settings(plan.covariate(wildcards)),
        code=lambda wildcards: code_digest(
            "covariate_from_counts", module_of(plan.covariate(wildcards))
        ),
    script:
        "../../scripts/covariate_from_counts.py"
