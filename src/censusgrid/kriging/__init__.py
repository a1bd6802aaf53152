"""Ordinary kriging of what a fit has left."""
