"""Stores that answer from lists of neighbours, and the scans of tiles that fill the lists."""
