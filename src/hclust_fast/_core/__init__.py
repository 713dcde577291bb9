"""The compiled core: a few merge algorithms over many stores of clusters.

Clustering asks two things again and again: which cluster is nearest to this one, and merge these
two. An algorithm decides the order of asking, and a `Store` answers. A folder imports only from
those listed below it. A .pyx file also sees whatever its own .pxd file cimports.

    spanning    single linkage as a minimum spanning tree
    tools       work on finished dendrograms, duplicates and nearest points
    stores      the families matrix, kdtree, tiles and graph, which do not import each other
    algorithms  the nearest-neighbour chain, mutual rounds and the priority queue
    distances   points, their distances, and the matrix that holds those
    simd        the vector kernels, compiled once for each SIMD level
    formulas    every linkage formula and every distance formula
    base        types, memory, interrupts and threads
"""
