"""The ground server: skills for the swarm, the store of bundles, flight logs and the live page."""
