"""The commands that end in bundles."""
