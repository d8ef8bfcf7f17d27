"""Judging flights: contacts, breaches and the benchmark's metrics."""
