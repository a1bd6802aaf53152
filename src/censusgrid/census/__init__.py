"""Stage 2: units, counts, the grid and the pieces that join them."""
