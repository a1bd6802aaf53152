"""What the commands of `censusgrid` do."""
