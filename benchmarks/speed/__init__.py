"""`python -m benchmarks.speed`: the product and the yardsticks, timed side by side."""
