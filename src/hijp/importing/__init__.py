"""Making datasets from logs in other formats."""
