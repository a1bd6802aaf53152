outlines = {label: of_vintage(study.census.outline(), label) for label in plan.unit_vintages()}


checkpoint grid:
    """Read the boundaries, and lay the grid and its tiles over them."""
    input:
        plan.raw(*outlines.values()),
    output:
        grid=paths.GRID,
        polygons=expand(paths.POLYGONS, vintage=outlines),
        hierarchies=expand(paths.HIERARCHY, vintage=outlines),
        attributes=expand(paths.ATTRIBUTES, vintage=outlines),
        notes=expand(paths.UNIT_NOTES, vintage=outlines),
    log:
        "logs/grid.log",
    conda:
        ENVIRONMENT
    threads: 2
    resources:
        mem_mb=effort.memory,
        runtime=30,
    params:
        outlines=lambda _: [settings(each) for each in outlines.values()],
        grid=lambda _: settings(study.grid),
        stamps=plan.stamps(*outlines.values()),
        code=code_digest("grid"),
    script:
        "../../scripts/grid.py"


rule cut:
    """Cut the units into pieces along the finest cells."""
    input:
        grid=paths.GRID,
        polygons=paths.POLYGONS,
    output:
        paths.CUT,
    log:
        "logs/cut/{vintage}-{tile}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=effort.memory,
        runtime=effort.minutes(0.2),
    params:
        code=code_digest("cut"),
    script:
        "../../scripts/cut.py"


rule mask:
    """Give each piece its habitable area, and group the pieces at every resolution."""
    input:
        lambda wildcards: plan.raw(plan.mask(wildcards)),
        grid=paths.GRID,
        polygons=paths.POLYGONS,
        cut=paths.CUT,
    output:
        pieces=paths.PIECES,
        notes=paths.MASK_NOTES,
    log:
        "logs/mask/{vintage}-{mask}-{tile}.log",
    conda:
        ENVIRONMENT
    threads: effort.threads(16)
    resources:
        mem_mb=effort.memory,
        runtime=effort.minutes(1),
    params:
        mask=lambda wildcards: settings(plan.mask(wildcards)),
        stamps=lambda wildcards: plan.stamps(plan.mask(wildcards)),
        code=code_digest("mask"),
    script:
        "../../scripts/mask.py"


rule counts:
    """Join one year's counts to its units, and check that the levels agree."""
    input:
        lambda wildcards: plan.raw(*study.census.tables(int(wildcards.year))),
        hierarchy=lambda wildcards: plan.units(paths.HIERARCHY, wildcards.year),
        attributes=lambda wildcards: plan.units(paths.ATTRIBUTES, wildcards.year),
    output:
        census=paths.CENSUS,
        knowledge=fill(paths.KNOWLEDGE, fold=EVERY),
    log:
        "logs/counts/{year}.log",
    # Most mistakes are in the tables, so they are read before the long steps.
    priority: 10
    conda:
        ENVIRONMENT
    resources:
        mem_mb=effort.memory,
        runtime=10,
    params:
        census=lambda wildcards: settings(study.census.at(int(wildcards.year))),
        control=study.control,
        stamps=lambda wildcards: plan.stamps(*study.census.tables(int(wildcards.year))),
        code=code_digest("counts"),
    script:
        "../../scripts/counts.py"
