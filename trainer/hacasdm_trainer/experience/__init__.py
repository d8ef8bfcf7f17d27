"""Gathering flights to learn from."""
