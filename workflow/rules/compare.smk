from censusgrid.workflow.comparison import ComparisonPlan

compared = ComparisonPlan(plan)


rule regrid_product:
    """Share another product out among the pieces. Nothing that makes a grid reads it."""
    input:
        unpack(compared.regrid_product),
    output:
        paths.PRODUCT,
    log:
        "logs/regrid_product/{name}-{year}.log",
    # A file that cannot be used should stop the run before the long steps.
    priority: 5
    conda:
        ENVIRONMENT
    threads: effort.threads(16)
    resources:
        mem_mb=effort.memory,
        runtime=effort.minutes(1),
    params:
        product=lambda wildcards: settings(compared.product(wildcards)),
        stamps=lambda wildcards: plan.stamps(compared.product(wildcards)),
        code=code_digest("regrid_product"),
    script:
        "../../scripts/regrid_product.py"


rule compare_product:
    """Score a product beside the methods, and map how it differs from the published grid."""
    input:
        unpack(compared.compare_product),
    output:
        comparison=paths.PRODUCT_SCORES,
        notes=paths.PRODUCT_NOTES,
        differences=directory(paths.DIFFERENCES),
    log:
        "logs/compare_product/{name}-{year}.log",
    conda:
        ENVIRONMENT
    threads: effort.threads(16)
    resources:
        mem_mb=effort.memory,
        runtime=effort.minutes(1),
    params:
        product_year=compared.product_year,
        methods=study.methods,
        references=lambda wildcards: {
            name: settings(each) for name, each in compared.references(wildcards).items()
        },
        stamps=lambda wildcards: plan.stamps(*compared.references(wildcards).values()),
        tags=lambda wildcards: plan.tags(wildcards.year),
        code=code_digest("compare_product"),
    script:
        "../../scripts/compare_product.py"


rule write_comparison:
    """Gather the comparisons into tidy tables."""
    input:
        expand(paths.PRODUCT_SCORES, name=study.compare, year=study.years),
    output:
        comparison=paths.COMPARISON,
        agreement=paths.AGREEMENT,
    log:
        "logs/write_comparison.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        kinds=lambda _: study.timeline.kinds(),
        variable=lambda _: study.variable.tags(),
        code=code_digest("write_comparison"),
    script:
        "../../scripts/write_comparison.py"
