"""Each metric turns observations into a `Recipe`. `table` lists them all."""
