rule list_contents:
    """Say which grids belong to the study, since those of dropped years and methods stay."""
    input:
        # Only once they exist, so that a run that fails leaves the earlier results readable.
        [plan.grids(method, year) for method in study.methods for year in study.years],
    output:
        paths.CONTENTS,
    log:
        "logs/list_contents.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        contents=lambda _: plan.contents(),
        code=code_digest("list_contents"),
    script:
        "../../scripts/list_contents.py"


rule list_inputs:
    """Record the checksum and the terms of every file that the study reads."""
    input:
        # Reading every input takes long, which must not hold up the refusal of a study.
        accepted=paths.GRID,
        raw=lambda _: plan.own(study),
        downloads=expand(paths.FETCHED_FILES, order=orders),
    output:
        paths.INPUTS,
    log:
        "logs/list_inputs.log",
    priority: -1
    conda:
        ENVIRONMENT
    resources:
        mem_mb=500,
        runtime=120,
    params:
        uses=lambda _: portable.uses(),
        catalogue=lambda _: portable.settings()["catalogue"],
        stamps=lambda _: plan.stamps(study),
        code=code_digest("list_inputs"),
    script:
        "../../scripts/list_inputs.py"


rule write_tables:
    """Gather what the other rules found into tidy tables and a summary."""
    input:
        unpack(inputs.write_tables),
    output:
        **{
            name: fill(paths.TABLE, table=name)
            for name in ("accuracy", "totals", "importance", "fits", "learners", "notes")
        },
        summary=paths.SUMMARY,
    log:
        "logs/write_tables.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        name=lambda _: study.name,
        variable=lambda _: study.variable.tags(),
        methods=study.methods,
        years=study.years,
        with_counts=study.timeline.with_counts,
        kinds=lambda _: study.timeline.kinds(),
        has_covariates=bool(study.covariates),
        subjects=lambda _: list(inputs.notes()),
        stand_ins=study.stand_ins(),
        simulated=plan.simulated,
        validated=study.methods[0] in study.validated_methods(),
        code=code_digest("write_tables"),
    script:
        "../../scripts/write_tables.py"


onsuccess:
    if any(job.rule.name == "write_tables" for job in workflow.dag.jobs):
        show_summary()
