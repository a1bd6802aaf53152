from censusgrid.workflow.model_outputs import ModelOutputs

model_outputs = ModelOutputs(plan)


rule write_residuals:
    """Set each model's prediction beside the census, and measure how its errors cluster."""
    input:
        unpack(model_outputs.write_residuals),
    output:
        **model_outputs.tables(),
    log:
        "logs/write_residuals.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        methods=model_outputs.with_residuals(),
        years=study.timeline.counted,
        seed=study.seed,
        variable=lambda _: study.variable.tags(),
        code=code_digest("write_residuals"),
    script:
        "../../scripts/write_residuals.py"


if model_outputs.rasters():

    include: "model_rasters.smk"
