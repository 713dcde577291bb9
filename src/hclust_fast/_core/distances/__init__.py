"""Distances between points and between groups of points, and the matrix that holds them."""
