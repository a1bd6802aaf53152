"""The methods, and what several of them share."""
