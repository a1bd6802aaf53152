"""Census counts per administrative unit, as nested grids for several years."""
