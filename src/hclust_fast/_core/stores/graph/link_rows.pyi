"""Turns a sorted list of links into a row of arcs for each item."""
