"""Score grids on hidden counts and on true ones."""
