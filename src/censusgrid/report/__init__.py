"""Stage 9: the report, and its figures."""
