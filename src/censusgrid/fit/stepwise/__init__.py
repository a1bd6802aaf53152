"""Stepwise downscaling (Jin et al. 2023): one regression per resolution."""
