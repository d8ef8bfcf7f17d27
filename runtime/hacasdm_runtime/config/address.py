"""A place on a network, as a site file gives it and a link opens it."""

Address = tuple[str, int]
"""Host and port."""
