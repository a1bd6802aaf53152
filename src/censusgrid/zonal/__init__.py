"""`zonal_totals` and `censusgrid zonal`: totals of a finished grid for any polygons."""
