"""Propose a config for boundaries and their counts."""
