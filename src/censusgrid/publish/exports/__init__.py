"""Whole-person grids, and tables of their inhabited cells."""
