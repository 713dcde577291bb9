"""Clustering from lists of neighbours, which passes over tiles of all pairs fill."""
