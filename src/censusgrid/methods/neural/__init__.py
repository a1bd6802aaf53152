"""The perceptrons."""
