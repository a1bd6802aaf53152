"""Read users' files, and write rasters and tables."""
