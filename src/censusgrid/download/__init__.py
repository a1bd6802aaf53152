"""Get files and catalogued products from the web."""
