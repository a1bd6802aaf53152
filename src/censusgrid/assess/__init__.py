"""Stage 7: accuracy against the census and against references."""
