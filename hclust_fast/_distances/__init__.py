"""From observations to distances, and the checks of given distances."""
