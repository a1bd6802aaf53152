# A rule for each step in `censusgrid.steps`, where its inputs, outputs and work can be read.
from censusgrid.steps.preparing import LayGrid


# The tiles follow from the boundaries, so the jobs per tile are known only after this one.
checkpoint lay_grid:
    input:
        study.inputs(LayGrid),
    output:
        study.outputs(LayGrid),
    log:
        study.log(LayGrid),
    conda:
        study.environment()
    threads: 2
    resources:
        mem_mb=study.megabytes,
        runtime=30,
    params:
        work=study.work(LayGrid),
    script:
        "../../scripts/run_step.py"


for step in study.steps:
    if step is not LayGrid:

        rule:
            name:
                step.rule()
            input:
                study.inputs(step),
            output:
                study.outputs(step),
            log:
                study.log(step),
            wildcard_constraints:
                **study.constraints(step),
            priority: step.priority
            localrule: step.local
            conda:
                study.environment()
            threads: study.threads(step)
            resources:
                mem_mb=study.megabytes,
                runtime=study.minutes(step),
            params:
                work=study.work(step),
            script:
                "../../scripts/run_step.py"
