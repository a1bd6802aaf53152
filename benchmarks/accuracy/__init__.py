"""`python -m benchmarks.accuracy`: every method on every case, beside the yardsticks."""
