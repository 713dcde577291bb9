"""Holds the vector kernels of the SIMD level in use."""

from cpython.pycapsule cimport PyCapsule_GetPointer


def use(row_table, metric_table, tree_table, filter_table):
    """Switch to the tables of one SIMD level's modules. No call may be running."""
    global row_kernels, metric_kernels, kdtree_kernels, filter_kernels
    row_kernels = (<RowKernels*> PyCapsule_GetPointer(row_table, "RowKernels"))[0]
    metric_kernels = (<MetricKernels*> PyCapsule_GetPointer(metric_table, "MetricKernels"))[0]
    kdtree_kernels = (<KdTreeKernels*> PyCapsule_GetPointer(tree_table, "KdTreeKernels"))[0]
    filter_kernels = (<FilterKernels*> PyCapsule_GetPointer(filter_table, "FilterKernels"))[0]
