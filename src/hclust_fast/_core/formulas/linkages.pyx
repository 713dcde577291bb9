"""Shows the linkages' codes and traits, which linkages.pxd defines, to Python."""


def traits_of(Linkage linkage):
    """Whether it is reducible and whether geometric, how it pools, and its power of the sizes."""
    checked(linkage, False)
    return is_reducible(linkage), is_geometric(linkage), pooling_of(linkage), size_power(linkage)
