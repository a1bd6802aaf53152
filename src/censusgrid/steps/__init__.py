"""The order of the stages. The library and the workflow both run these steps.

The Snakefile imports this package, so a step imports what does its work only when it runs.
"""
