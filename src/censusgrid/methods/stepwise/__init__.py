"""Downscaling one resolution at a time."""
