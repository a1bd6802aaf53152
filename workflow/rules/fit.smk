rule summarise:
    """Average the covariates over units and coarse cells, for the methods that learn from means."""
    input:
        unpack(inputs.summarise),
    output:
        paths.SUMMARIES,
    log:
        "logs/summarise/{fold}-{year}-{tile}.log",
    conda:
        ENVIRONMENT
    threads: effort.threads(3)
    resources:
        mem_mb=effort.memory,
        runtime=effort.minutes(1),
    params:
        bandwidths=study.stepwise.bandwidths(),
        code=code_digest("summarise"),
    script:
        "../../scripts/summarise.py"


rule fit:
    """Learn a density from the counts and covariates."""
    input:
        unpack(inputs.fit),
        raw=lambda wildcards: plan.raw(plan.training_grid(wildcards)),
    output:
        models=paths.MODELS,
        findings=paths.FINDINGS,
    log:
        "logs/fit/{method}-{fold}-{resolution}m-{years}.log",
    conda:
        ENVIRONMENT
    threads: effort.threads(3, least=2 if len(study.years) == 1 else 1)
    resources:
        mem_mb=effort.memory,
        runtime=effort.minutes(0.5 * len(study.years)),
    params:
        years=plan.fitted_years,
        settings=lambda wildcards: settings(study.settings_of(wildcards.method)),
        training_grid=lambda wildcards: settings(plan.training_grid(wildcards)),
        stamps=lambda wildcards: plan.stamps(plan.training_grid(wildcards)),
        seed=study.seed,
        code=lambda wildcards: code_digest("fit", METHODS[wildcards.method].module),
    script:
        "../../scripts/fit.py"


rule predict:
    """Apply a fitted model to one tile."""
    input:
        unpack(inputs.predict),
    output:
        trend=temp(paths.TREND),
        sums=paths.TREND_SUMS,
    log:
        "logs/predict/{method}-{fold}-{resolution}m-{year}-{tile}.log",
    group:
        effort.group("predict")
    conda:
        ENVIRONMENT
    threads: effort.threads(3)
    resources:
        mem_mb=effort.memory,
        runtime=effort.minutes(1),
    params:
        code=code_digest("predict"),
    script:
        "../../scripts/predict.py"
