rule write_coefficients:
    """Map a regression's intercept and slopes."""
    input:
        unpack(model_outputs.write_coefficients),
    output:
        paths.COEFFICIENTS,
    log:
        "logs/write_coefficients/{method}-{year}.log",
    conda:
        ENVIRONMENT
    threads: effort.threads(3)
    resources:
        mem_mb=effort.memory,
        runtime=effort.minutes(0.2),
    params:
        tags=lambda wildcards: plan.tags(wildcards.year),
        code=code_digest("write_coefficients"),
    script:
        "../../scripts/write_coefficients.py"


rule write_uncorrected:
    """Map a model's density as it is before kriging and correction."""
    input:
        unpack(model_outputs.write_uncorrected),
    output:
        paths.UNCORRECTED,
    log:
        "logs/write_uncorrected/{method}-{year}.log",
    conda:
        ENVIRONMENT
    threads: effort.threads(3)
    resources:
        mem_mb=effort.memory,
        runtime=effort.minutes(0.2),
    params:
        tags=lambda wildcards: plan.tags(wildcards.year),
        code=code_digest("write_uncorrected"),
    script:
        "../../scripts/write_uncorrected.py"
