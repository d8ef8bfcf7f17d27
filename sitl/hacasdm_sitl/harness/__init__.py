"""Whole flights: real agents, emulated or real autopilots, cameras, a radio, an operator, and faults."""
