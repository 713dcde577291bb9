import tracemalloc


def peak(function):
    """The most bytes that were allocated at once during the call."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
