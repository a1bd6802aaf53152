"""`censusgrid zonal`: totals of a finished grid for any polygons."""
