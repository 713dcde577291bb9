"""Each metric turns observations into a `DistanceSpec`. `table` lists them all."""
