"""Result records and their statistics."""
