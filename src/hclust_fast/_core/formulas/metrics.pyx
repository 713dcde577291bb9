"""Shows the `Term` and `Finish` enumerations of metrics.pxd to Python."""

ABSENT = absent()
