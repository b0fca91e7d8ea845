"""Suites of jobs that compare methods."""
