if plan.simulated:

    rule simulate:
        """Write the raw files of the simulated city."""
        output:
            plan.raw(study),
        log:
            "logs/simulate.log",
        conda:
            ENVIRONMENT
        params:
            code=code_digest("simulate"),
        script:
            "../../scripts/simulate.py"
