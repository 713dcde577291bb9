"""Threads, Dask, interrupts, progress and the limits of the machine."""
