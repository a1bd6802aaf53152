"""Stage 1: read the files that users bring."""
