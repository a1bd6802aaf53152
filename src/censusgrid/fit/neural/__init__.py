"""`neural` and `neural_staged`: perceptrons that learn from a training grid, or from the zones."""
