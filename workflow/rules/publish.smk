rule write_tables:
    """Gather what the other rules found into tidy tables and a summary."""
    input:
        unpack(inputs.write_tables),
    output:
        **{
            name: fill(paths.TABLE, table=name)
            for name in ("accuracy", "totals", "importance", "fits", "notes")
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
