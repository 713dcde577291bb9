"""Each item's summed distance to the others of its cluster, as far as its medoid needs them."""
