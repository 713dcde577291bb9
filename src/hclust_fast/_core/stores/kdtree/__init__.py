"""Stores that find the nearest cluster in a k-d tree."""
