"""OGBench's pixel tasks of manipulation (Park et al., arXiv 2410.20092), with their own goals and play data."""
