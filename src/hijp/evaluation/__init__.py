"""The evaluator that serves every method."""
