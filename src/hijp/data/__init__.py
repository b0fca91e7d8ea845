"""The dataset store and the batches drawn from it."""
