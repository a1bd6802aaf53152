def fit_inputs(wildcards):
    step = Step.of(wildcards)
    inputs = joined(plan.evidence(step, year) for year in study.years)
    if before := plan.before(step):
        inputs["previous"] = before.path(paths.FINDINGS)
    return inputs


rule summarise:
    """Average the covariates over units and coarse cells, for the stepwise methods."""
    input:
        unpack(lambda wildcards: plan.land(wildcards.year, wildcards.tile)),
        unpack(lambda wildcards: {keyed("covariates", wildcards.year): plan.covariates(wildcards.year)}),
    output:
        paths.SUMMARIES,
    log:
        "logs/summarise/{year}-{tile}.log",
    conda:
        ENVIRONMENT
    threads: effort.threads(3)
    resources:
        mem_mb=effort.memory,
        runtime=effort.minutes(1),
    params:
        bandwidths=study.stepwise.bandwidths(),
        code=code("summarise"),
    script:
        "../../scripts/summarise.py"


rule fit:
    """Learn a density from the counts and covariates of all years."""
    input:
        unpack(fit_inputs),
    output:
        models=paths.MODELS,
        findings=paths.FINDINGS,
    log:
        "logs/fit/{method}-{fold}-{resolution}m.log",
    conda:
        ENVIRONMENT
    threads: 2
    resources:
        mem_mb=effort.memory,
        runtime=effort.minutes(0.5 * len(study.years)),
    params:
        years=study.years,
        settings=lambda wildcards: settings(study.settings_of(wildcards.method)),
        seed=study.seed,
        code=lambda wildcards: code("fit", METHODS[wildcards.method].module),
    script:
        "../../scripts/fit.py"


rule predict:
    """Apply a fitted model to one tile."""
    input:
        unpack(lambda wildcards: plan.evidence(Step.of(wildcards), wildcards.year, wildcards.tile)),
        models=paths.MODELS,
    output:
        temp(paths.TREND),
    log:
        "logs/predict/{method}-{fold}-{resolution}m-{year}-{tile}.log",
    conda:
        ENVIRONMENT
    threads: effort.threads(3)
    resources:
        mem_mb=effort.memory,
        runtime=effort.minutes(1),
    params:
        code=code("predict"),
    script:
        "../../scripts/predict.py"
