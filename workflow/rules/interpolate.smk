ruleorder: interpolate > counts


rule interpolate:
    """Estimate the counts of a year without a census from two censuses."""
    input:
        unpack(inputs.interpolate),
    output:
        census=paths.CENSUS,
        knowledge=fill(paths.KNOWLEDGE, fold=EVERY),
    log:
        "logs/interpolate/{year}.log",
    wildcard_constraints:
        year="|".join(map(str, study.timeline.estimates)),
    conda:
        ENVIRONMENT
    threads: effort.threads(16)
    resources:
        mem_mb=effort.memory,
        runtime=effort.minutes(0.5),
    params:
        estimate=lambda wildcards: vars(study.timeline.estimates[int(wildcards.year)]),
        code=code_digest("interpolate"),
    script:
        "../../scripts/interpolate.py"
