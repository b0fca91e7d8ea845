"""What a user loads: a trained model and its files."""
