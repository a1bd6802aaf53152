"""`pycnophylactic`: Tobler's smoothest surface that keeps every count and is nowhere negative."""
