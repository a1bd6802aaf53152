from censusgrid.covariates.kinds import module_of


def covariate_of(wildcards):
    return of_vintage(study.covariates[wildcards.name], wildcards.vintage)


rule covariate:
    """Bring one raw layer onto the finest grid."""
    input:
        lambda wildcards: plan.raw(covariate_of(wildcards)),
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
        covariate=lambda wildcards: settings(covariate_of(wildcards)),
        stamps=lambda wildcards: plan.stamps(covariate_of(wildcards)),
        code=lambda wildcards: code("covariate", module_of(covariate_of(wildcards))),
    script:
        "../../scripts/covariate.py"
