"""Types, memory, small data structures and threads, which know nothing of clustering."""
