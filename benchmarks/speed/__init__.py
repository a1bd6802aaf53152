"""`python -m benchmarks.speed`: whole runs, timed by themselves and beside other programs."""
