"""The compiled core: merge loops over cluster stores. See docs/architecture.md.

A loop decides which cluster to ask about next: `chain`, `rounds`, `queue`, `boruvka`, `prim`.
A `store` says which cluster is nearest and merges two: `square`, `rows` and `candidates` on a
matrix; `computed_rows` on points; `centres`, `members` and `medians` on a `kdtree`; `listed` on
tiles; and `graph`. Every loop writes to `merges`.
`linkages` holds every linkage formula and `metrics` every distance formula.
The `*_loops` files hold the vector loops, compiled once per instruction-set level and reached
through `dispatch`.
"""
