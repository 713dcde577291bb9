"""Clustering through a k-d tree of the points, their clusters' centres or their members."""
