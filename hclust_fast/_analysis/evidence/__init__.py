"""Scores of a grouping, and the refits that test it."""
