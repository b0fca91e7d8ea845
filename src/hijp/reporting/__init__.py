"""One interactive page that shows how a model plans, and how methods compare."""
