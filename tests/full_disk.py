"""Making writes fail part of the way through, as they do on a full disk."""

import resource
from contextlib import contextmanager


@contextmanager
def room_for(size_bytes):
    """Inside, no file of this process grows past that size."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
