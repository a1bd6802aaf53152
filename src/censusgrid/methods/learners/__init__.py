"""Methods that learn log density from the mean covariates of zones."""
