from censusgrid.workflow.report import report_inputs, report_params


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
        study=lambda _: report_params(plan),
        assets=lambda _: assets_digest("report"),
        code=lambda _: code_digest("write_report"),
    script:
        "../../scripts/write_report.py"
