"""The store of clusters that a graph links."""
