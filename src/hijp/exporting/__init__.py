"""Writing datasets and models in formats that other programs read."""
