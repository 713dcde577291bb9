"""Stores that apply the Lance-Williams recurrence to a matrix or to its rows."""
