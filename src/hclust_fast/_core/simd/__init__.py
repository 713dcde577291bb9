"""The vector kernels, compiled once for each SIMD level and reached through `dispatch`."""
