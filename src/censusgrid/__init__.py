"""Turn census counts per administrative unit into nested grids."""

from censusgrid.layout import snakefile

__all__ = ["snakefile"]
