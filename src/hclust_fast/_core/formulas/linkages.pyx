"""Shows the `Linkage` enumeration of linkages.pxd to Python."""
