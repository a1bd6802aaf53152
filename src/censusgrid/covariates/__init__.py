"""Stage 3: raw layers as rasters on the finest grid."""
