"""Single linkage as a minimum spanning tree (Gower and Ross, 1969)."""
