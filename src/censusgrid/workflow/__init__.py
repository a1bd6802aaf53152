"""What only the Snakefile and its script need. The library does not import it."""
