"""The compiled core: merge loops over cluster stores.

A loop decides which cluster to ask about next: `chain`, `rounds`, `queue`, `spanning`.
A store (`store`) says which cluster is nearest and merges two: `rows`, `candidates`.
`linkages` holds every linkage formula and `metrics` every distance formula.
`row_loops` and `metric_loops` hold the vector loops, compiled once per instruction-set level and
reached through `dispatch`.
"""
