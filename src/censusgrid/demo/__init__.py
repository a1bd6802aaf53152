"""A simulated city, written as the raw files that a user would bring."""
