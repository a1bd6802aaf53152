"""Linear regressions on zones, global or geographically weighted."""
