"""Stage 5: spread what a fit left unexplained."""
