"""`python -m benchmarks.pycnophylactic`: the product and tobler's `pycno`, side by side."""
