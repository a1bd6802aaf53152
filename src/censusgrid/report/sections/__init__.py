"""One module per section of the report. Each `section` returns None if it has nothing to say."""
