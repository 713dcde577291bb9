"""From what users pass to checked arrays, and the registry of linkages."""
