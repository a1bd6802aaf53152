"""The zip that goes to a data repository."""
