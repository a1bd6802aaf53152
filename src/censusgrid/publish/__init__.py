"""Stage 8: what people read after a run."""
