"""Every linkage, kind of metric, input form and interface, beside the fastest peer."""
