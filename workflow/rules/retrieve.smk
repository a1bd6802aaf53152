from censusgrid.config.downloads import Download, digest
from censusgrid.workflow.plan import any_key_of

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


# These rules are local because a cluster's nodes seldom reach the internet.
if orders := study.orders():
    from censusgrid.config.catalogue import Extract

    rule download:
        """Get the files of one `url` from the mirror, the cache or the web, and unpack them."""
        output:
            directory(paths.FETCHED_FILES),
        log:
            "logs/download/{order}.log",
        wildcard_constraints:
            order=any_key_of(orders, Download),
        localrule: True
        conda:
            ENVIRONMENT
        params:
            # Snakemake does not record objects, so a token in the address stays out of its files.
            order=lambda wildcards: orders[wildcards.order],
            code=code_digest("download"),
        script:
            "../../scripts/download.py"

    rule extract:
        """Get one year of a catalogued product for the study area."""
        input:
            grid=paths.GRID,
            polygons=expand(paths.POLYGONS, vintage=plan.unit_vintages()),
        output:
            directory(paths.FETCHED_FILES),
        log:
            "logs/extract/{order}.log",
        wildcard_constraints:
            order=any_key_of(orders, Extract),
        localrule: True
        conda:
            ENVIRONMENT
        params:
            order=lambda wildcards: orders[wildcards.order],
            route=lambda wildcards: digest(settings(orders[wildcards.order])),
            code=code_digest("extract"),
        script:
            "../../scripts/extract.py"

    rule downloads:
        """Get everything that the study downloads, and list where it came from."""
        input:
            expand(paths.FETCHED_FILES, order=orders),
        output:
            paths.DOWNLOADS,
        log:
            "logs/downloads.log",
        localrule: True
        conda:
            ENVIRONMENT
        params:
            licences=lambda _: [order.licence for order in orders.values()],
            code=code_digest("list_downloads"),
        script:
            "../../scripts/list_downloads.py"
