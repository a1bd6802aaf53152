from censusgrid.workflow.report import kriged_steps, report_inputs


rule report:
    """Show the study on one page, and write its figures for print."""
    input:
        unpack(lambda _: report_inputs(plan)),
    output:
        page=paths.REPORT,
        figures=directory(paths.FIGURES),
    log:
        "logs/report.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=effort.memory,
        runtime=effort.minutes(0.2),
    params:
        kriged=lambda _: kriged_steps(plan),
        simulated=plan.simulated,
        validated=study.validated_methods(),
        assets=lambda _: assets_digest("report"),
        code=lambda _: code_digest("write_report"),
    script:
        "../../scripts/write_report.py"
