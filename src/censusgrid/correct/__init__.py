"""Stage 6: rescale densities to the census, write the grids and verify them."""
