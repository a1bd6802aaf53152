"""Stage 4: the methods, which learn a density from counts and covariates."""
