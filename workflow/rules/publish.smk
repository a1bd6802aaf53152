from censusgrid.workflow.plan import vintage

scored_methods = list(dict.fromkeys([*study.methods, *study.validated_methods()]))
note_files = {
    f"boundaries {label}".removesuffix(f" {EVERY}"): fill(paths.UNIT_NOTES, vintage=label)
    for label in plan.unit_vintages()
} | {
    f"{name} {label}".removesuffix(f" {EVERY}"): fill(paths.COVARIATE_NOTES, name=name, vintage=label)
    for name, spec in study.covariates.items()
    for label in sorted({vintage(spec, year) for year in study.years})
}


rule write_tables:
    """Gather what the other rules found into tidy tables and a summary."""
    input:
        **{keyed("findings", method): plan.findings(method) for method in study.methods},
        scores=expand(paths.CENSUS_SCORES, method=scored_methods, year=study.years)
        + [
            fill(paths.REFERENCE_SCORES, name=name, year=year)
            for name, reference in study.reference.items()
            for year in study.years
            if reference.covers(year)
        ],
        totals=expand(paths.TOTALS, method=study.methods, year=study.years),
        censuses=expand(paths.CENSUS, year=study.years),
        notes=list(note_files.values()),
    output:
        **{name: fill(paths.TABLE, table=name) for name in ("accuracy", "totals", "importance", "fits", "notes")},
        summary=paths.SUMMARY,
    log:
        "logs/write_tables.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        name=lambda _: study.name,
        methods=study.methods,
        years=study.years,
        subjects=list(note_files),
        stand_ins=study.stand_ins(),
        simulated=plan.simulated,
        code=code("write_tables"),
    script:
        "../../scripts/write_tables.py"
