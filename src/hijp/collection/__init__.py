"""Making datasets from tasks."""
