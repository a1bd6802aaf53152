"""`transfer` beside tobler: the same counts moved to the same squares, timed and scored."""
