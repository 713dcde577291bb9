"""Work on finished dendrograms, and searches that merge nothing but duplicates."""
