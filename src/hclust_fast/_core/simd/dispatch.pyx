"""Holds the vector loops of the level in use."""

from cpython.pycapsule cimport PyCapsule_GetPointer


def use(row_table, metric_table, tree_table, filter_table):
    """Switch to the tables of one level's modules. No job may be running."""
    global row_loops, metric_loops, tree_loops, filter_loops
    row_loops = (<RowLoops*> PyCapsule_GetPointer(row_table, "RowLoops"))[0]
    metric_loops = (<MetricLoops*> PyCapsule_GetPointer(metric_table, "MetricLoops"))[0]
    tree_loops = (<TreeLoops*> PyCapsule_GetPointer(tree_table, "TreeLoops"))[0]
    filter_loops = (<FilterLoops*> PyCapsule_GetPointer(filter_table, "FilterLoops"))[0]
