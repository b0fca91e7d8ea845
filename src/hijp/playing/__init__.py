"""`hijp play`: a local page on which a user tries a model by hand."""
