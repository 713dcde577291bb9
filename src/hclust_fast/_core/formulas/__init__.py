"""Every linkage formula and every distance formula, as inline functions."""
