"""Log density learned from the means of units, and applied straight to the finest cells."""
