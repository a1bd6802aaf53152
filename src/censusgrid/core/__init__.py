"""What every stage builds on: the lattice, array stores, threads and safe writes."""
