"""From the user's table to numbers, or to given distances."""
