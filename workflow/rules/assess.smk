rule hide_counts:
    """Merge zones for validation, so that each fold's finer counts are unknown in every year."""
    input:
        censuses=expand(paths.CENSUS, year=study.timeline.counted),
        polygons=[plan.units(paths.POLYGONS, year) for year in study.timeline.counted],
    output:
        folds=expand(paths.FOLDS, year=study.timeline.counted),
        knowledge=expand(
            paths.KNOWLEDGE, year=study.timeline.counted, fold=range(study.validation.folds)
        ),
    log:
        "logs/hide_counts.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=effort.memory,
        runtime=30,
    params:
        years=study.timeline.counted,
        folds=study.validation.folds,
        seed=study.seed,
        code=code_digest("hide_counts"),
    script:
        "../../scripts/hide_counts.py"


rule score_census:
    """Score a method on the census, in sample and held out."""
    input:
        unpack(inputs.score_census),
    output:
        paths.CENSUS_SCORES,
    log:
        "logs/score_census/{method}-{year}.log",
    conda:
        ENVIRONMENT
    threads: effort.threads(16)
    resources:
        mem_mb=effort.memory,
        runtime=effort.minutes(0.2),
    params:
        folds=lambda wildcards: plan.folds(wildcards.method),
        code=code_digest("score_census"),
    script:
        "../../scripts/score_census.py"


rule score_reference:
    """Score the finished grids on true counts. No rule that makes a grid reads them."""
    input:
        unpack(inputs.score_reference),
    output:
        paths.REFERENCE_SCORES,
    log:
        "logs/score_reference/{name}-{year}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=effort.memory,
        runtime=effort.minutes(0.5),
    params:
        reference=lambda wildcards: settings(plan.reference(wildcards)),
        methods=study.methods,
        stamps=lambda wildcards: plan.stamps(plan.reference(wildcards)),
        code=code_digest("score_reference"),
    script:
        "../../scripts/score_reference.py"
