"""The study configuration: one pydantic model, split by section."""
