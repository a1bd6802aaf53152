"""The four regressions beside their article and beside mgwr: `python -m benchmarks.regressions`."""
