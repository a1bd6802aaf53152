"""`censusgrid init`: a first config, from a look at the boundaries and the counts."""
