rule krige:
    """Add the kriged residuals to one tile's trend."""
    input:
        unpack(inputs.krige),
    output:
        densities=temp(paths.KRIGED),
        variogram=paths.VARIOGRAM,
    log:
        "logs/krige/{method}-{fold}-{resolution}m-{year}-{tile}.log",
    group:
        effort.group("krige")
    conda:
        ENVIRONMENT
    threads: effort.threads(3)
    resources:
        mem_mb=effort.memory,
        runtime=effort.minutes(0.2),
    params:
        code=code_digest("krige"),
    script:
        "../../scripts/krige.py"
