"""Count tables as statistics offices publish them."""
