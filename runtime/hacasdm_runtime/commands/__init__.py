"""The commands of the base install, one to a module."""
