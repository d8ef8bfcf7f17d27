"""The invariant: a committed plan that ends at rest, in space seen to be free, and apart from every peer."""
