"""Set a study beside other products."""
