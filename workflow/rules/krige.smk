rule krige:
    """Add the kriged residuals. Their halos and variogram draw on every tile's trend."""
    input:
        unpack(lambda wildcards: plan.land(wildcards.year)),
        unpack(lambda wildcards: plan.knowledge(Step.of(wildcards), wildcards.year)),
        trend=lambda wildcards: plan.tiled(Step.of(wildcards).path(paths.TREND, year=wildcards.year)),
        findings=paths.FINDINGS,
    output:
        temp(paths.KRIGED),
    log:
        "logs/krige/{method}-{fold}-{resolution}m-{year}-{tile}.log",
    conda:
        ENVIRONMENT
    threads: effort.threads(3)
    resources:
        mem_mb=effort.memory,
        runtime=effort.minutes(0.2),
    params:
        code=code("krige"),
    script:
        "../../scripts/krige.py"
