from censusgrid.covariates.kinds import module_of


rule covariate:
    """Bring one raw layer onto the finest grid."""
    input:
        lambda wildcards: plan.raw(plan.covariate(wildcards)),
        grid=paths.GRID,
        cuts=lambda _: plan.cuts(),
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
