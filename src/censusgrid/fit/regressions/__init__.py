"""Global and geographically weighted regressions of density on the means of zones."""
